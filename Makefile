PYTHON ?= python3
BIN := .venv/bin
PYTEST := pytest -q --numprocesses 2 --dist loadfile

.PHONY: demo test test-lowest lint

.venv/ready: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --editable ".[dev]"
	touch $@

.venv-lowest/ready: pyproject.toml
	$(PYTHON) -m venv --clear .venv-lowest
	sed -n '/^\[project\]/,$$p' pyproject.toml | grep -oE '[a-z0-9-]+>=[0-9.]+' | tr '>' '=' > .venv-lowest/pins.txt
	.venv-lowest/bin/pip install --quiet --requirement .venv-lowest/pins.txt --editable ".[test]"
	touch $@

demo: .venv/ready
	$(BIN)/leakguard demo

test: .venv/ready
	tests/get-tools.sh $(BIN)
	$(BIN)/$(PYTEST)

test-lowest: .venv-lowest/ready
	tests/get-tools.sh .venv-lowest/bin
	.venv-lowest/bin/$(PYTEST)

lint: .venv/ready
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache
