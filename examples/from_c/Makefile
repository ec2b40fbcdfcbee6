# Python is needed to make the PTX, and not to run it.

CUDA_PATH ?= /usr/local/cuda
RUDA ?= ruda
BUILD ?= build

.PHONY: run

run: $(BUILD)/launch $(BUILD)/saxpy.ptx
	$^

$(BUILD)/saxpy.ptx: saxpy.py
	$(RUDA) compile saxpy.py:saxpy --dim 256 --target ptx --arch sm_70 --ptx-version 7.0 --output $(BUILD)

$(BUILD)/launch: $(BUILD)/launch.o
	$(CC) $< -L"$(CUDA_PATH)/lib64/stubs" -lcuda -o $@

$(BUILD)/launch.o: launch.c
	mkdir -p $(BUILD)
	$(CC) -Wall -Wextra -Werror -I"$(CUDA_PATH)/include" -c $< -o $@
