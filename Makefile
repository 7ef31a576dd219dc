PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

.PHONY: run test test-slow lint format docs bench clean

run: $(VENV)/.run
	$(BIN)/ulpmap run $(ARGS)

test: $(VENV)/.dev
	$(BIN)/pytest -n auto --maxprocesses 8 -m "not slow" $(ARGS)

test-slow: $(VENV)/.dev
	$(BIN)/pytest -n auto --maxprocesses 8 -m slow $(ARGS)

lint: $(VENV)/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy --strict pipeline
	$(BIN)/lint-imports

format: $(VENV)/.dev
	$(BIN)/ruff format .
	$(BIN)/ruff check --fix .

docs: $(VENV)/.dev
	$(BIN)/python docs/generate.py

bench: $(VENV)/.dev
	$(BIN)/pip install --quiet --editable '.[bench]'
	$(BIN)/python benchmarks/all.py $(ARGS)

clean:
	rm -rf $(VENV) build *.egg-info

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.exit("ulpmap needs Python 3.11 or later: make PYTHON=python3.12" if sys.version_info < (3, 11) else 0)'
	$(PYTHON) -m venv $(VENV)

$(VENV)/.run: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable '.[pocl]'
	touch $@

$(VENV)/.dev: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable '.[pocl,webgpu,cluster,dev]'
	touch $@ $(VENV)/.run
