# Each target installs what it needs into .venv, so a fresh clone needs only Python 3.11 or later and make.

PYTHON ?= python3
BIN := .venv/bin
CRATE := pipeline/frontends/rust/crate
CUDA := $(if $(shell command -v nvidia-smi),.venv/cuda.stamp)

# Many tests start a process, and each would compile Ruda's source again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test test-all lint lint-rust bench

# `make demo PICTURE=photo.jpg` paints a picture of your own.
demo: .venv/demo.stamp $(CUDA)
	@$(BIN)/python examples/demo.py $${PICTURE:+"$$PICTURE"}

# PYTEST_ADDOPTS passes options on to pytest.
test: PART := --quick
test test-all: .venv/test.stamp $(CUDA)
	$(BIN)/lit --quiet --verbose test/lit
	$(BIN)/pytest --quiet --numprocesses=auto $(PART)

lint: .venv/lint.stamp .venv/test.stamp
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/mypy examples
	$(BIN)/lint-imports
	$(BIN)/pytest --quiet test/types

lint-rust: export CARGO_TARGET_DIR := $(CURDIR)/build/clippy
lint-rust:
	cd $(CRATE) && cargo fmt --all --check
	cd $(CRATE) && cargo clippy --quiet --offline -p ruda -p ruda-macros -- --deny warnings
	cd $(CRATE) && cargo clippy --quiet --offline --target wasm32-unknown-unknown -- --deny warnings

bench: .venv/bench.stamp $(CUDA)
	$(BIN)/python -m bench

$(BIN)/pip:
	$(PYTHON) -m venv .venv

# One stamp for each extra of pyproject.toml.
.venv/%.stamp: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --disable-pip-version-check --editable ".[$*]"
	@touch $@
