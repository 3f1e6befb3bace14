PYTHON ?= python$(shell cat .python-version)
BIN := .venv/bin
# Two test files at a time: much of a test is a process starting, which uses one core.
PYTEST := $(BIN)/python -m pytest -q --numprocesses 2 --dist loadfile

.PHONY: demo install test test-slow lint

demo: install
	$(BIN)/greentilt demo --out runs/demo

install: .venv/installed

.venv/installed: pyproject.toml constraints.txt .python-version
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --upgrade pip
	$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable ".[dev]"
	touch $@

test: install
	$(PYTEST) -m "not slow"

test-slow: install
	$(PYTEST) -ra -m slow

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
