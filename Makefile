PYTHON ?= python3
BIN := .venv/bin

.PHONY: setup demo test quick lint pins

setup: .venv/.installed

.venv/.installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable '.[dev]'
	touch $@

demo: setup
	$(BIN)/coord submit configs/demo.json

test: setup
	$(BIN)/pytest --numprocesses 2 --dist loadfile

quick: setup
	$(BIN)/pytest --numprocesses 2 --dist worksteal -m 'not stack'

lint: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

# Needs uv. Resolved for the oldest Python that coord supports, so the pins hold on all of them.
pins:
	uv pip compile --quiet pyproject.toml --all-extras --python-version 3.11 --no-annotate \
		--no-header --output-file constraints.txt
