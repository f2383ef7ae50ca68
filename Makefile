PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
# The release that the tests run on. The package itself supports torch from 2.11.
TORCH ?= torch==2.13.0

.PHONY: demo test lint

demo: $(VENV)/.installed
	$(BIN)/microseg demo

test: $(VENV)/.installed-dev
	$(BIN)/pytest $(ARGS)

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
	$(BIN)/pip install --quiet "$(TORCH)" --editable ".[dev,int8]"
	touch $@
