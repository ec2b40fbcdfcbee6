# Python is needed to make the shader, and here to serve the page. WebGPU wants localhost or HTTPS.

RUDA ?= ruda
BUILD ?= build

.PHONY: serve

serve: $(BUILD)/ripples.wgsl
	python3 -m http.server --bind localhost 8000

$(BUILD)/ripples.wgsl: ripples.py
	$(RUDA) compile ripples.py:ripples --over 384,512 --shape picture=384,512,4 \
	  --target wgsl --arch web --output $(BUILD)
