PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
# On a Jetson, TensorRT is a system package that the environment must be allowed to see.
VENV_OPTIONS := $(if $(wildcard /etc/nv_tegra_release),--system-site-packages)
GPU_PYTHON ?= $(BIN)/python

.PHONY: demo install test lint wheel-check gpu-check

demo: install
	$(BIN)/edge demo

install: $(VENV)/.device

test: $(VENV)/.dev
	OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses auto --maxprocesses 8

lint: $(VENV)/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

wheel-check:
	.ci/wheel-check

# GPU_PYTHON=python3 uses a machine's own PyTorch, and installs nothing.
gpu-check: $(if $(filter $(BIN)/python,$(GPU_PYTHON)),$(VENV)/.dev)
	$(GPU_PYTHON) -c 'import sys, torch; torch.cuda.is_available() or sys.exit("error: PyTorch sees no GPU")'
	$(GPU_PYTHON) -m pytest -m gpu -s
	$(GPU_PYTHON) -m train.bench train --batch 64 --batch 1024
	$(GPU_PYTHON) -m train.bench --batch 1 --peers

$(BIN)/python:
	$(PYTHON) -m venv $(VENV_OPTIONS) $(VENV)

$(VENV)/.device: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable .
	touch $@

$(VENV)/.dev: pyproject.toml constraints-dev.txt | $(BIN)/python
	$(BIN)/python -m pip install --quiet --constraint constraints-dev.txt --editable '.[dev]'
	touch $@
