PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
# The release that the tests run on. The package itself supports torch from 2.11.
TORCH ?= torch==2.13.0

# MONAI Label needs torchvision and numpy 1, so the hosts get an environment of their own.
HOSTS_VENV ?= .venv-hosts
HOSTS_TORCH ?= torch==2.14.1 torchvision==0.29.1

.PHONY: demo test test-hosts lint

demo: $(VENV)/.installed
	$(BIN)/microseg demo

test: $(VENV)/.installed-dev
	$(BIN)/pytest $(ARGS)

test-hosts: $(HOSTS_VENV)/.installed-hosts
	$(HOSTS_VENV)/bin/pytest tests/hosts $(ARGS)

lint: $(VENV)/.installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

$(VENV)/.installed: pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --quiet "$(TORCH)" --editable .
	touch $@

$(VENV)/.installed-dev: $(VENV)/.installed
	$(BIN)/pip install --quiet "$(TORCH)" --editable ".[dev,int8,onnx]"
	touch $@

$(HOSTS_VENV)/.installed-hosts: pyproject.toml
	$(PYTHON) -m venv $(HOSTS_VENV)
	SAM2_BUILD_CUDA=0 $(HOSTS_VENV)/bin/pip install --quiet $(HOSTS_TORCH) pytest --editable ".[label,deploy,auto3dseg]"
	touch $@
