PYTHON ?= python3
BIN := .venv/bin
UV ?= $(shell command -v uv || echo $(BIN)/uv)
INSTALL := $(UV) pip install --python .venv --constraint constraints.txt \
	--build-constraint constraints.txt --editable
NOT_FOR_THE_DEMO := configspace flower hpbandster lightgbm-ray plotly prometheus-client pyro4 \
	python-calamine skops submitit tornado xgboost xgboost-ray

# A study starts many Python processes, and each would compile its imports again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: setup demo test quick lint versions pins

.venv/.made:
	$(PYTHON) -m venv .venv
	command -v $(UV) >/dev/null || \
		$(BIN)/python -m pip install --disable-pip-version-check --constraint constraints.txt uv
	touch $@

.venv/.demo: .venv/.made pyproject.toml constraints.txt
	printf '%s\n' $(NOT_FOR_THE_DEMO) > .venv/excludes.txt
	$(INSTALL) . --excludes .venv/excludes.txt
	$(BIN)/python -m coord.local.libgomp
	touch $@

# PyTorch comes through pip, which takes a machine's own CPU build where one is configured.
.venv/.installed: .venv/.made pyproject.toml constraints.txt
	$(INSTALL) '.[dev]'
	$(BIN)/python -m pip install --quiet --disable-pip-version-check --no-compile \
		--constraint constraints.txt torch
	$(BIN)/python -m coord.local.libgomp
	touch $@ .venv/.demo

setup: .venv/.installed

demo: .venv/.demo
	$(BIN)/coord submit configs/demo.json

# Tests of real processes wait for about a third of their time, so four of them fill two cores.
test: setup
	$(BIN)/pytest --numprocesses 4 --dist loadfile --no-loadscope-reorder

quick: setup
	$(BIN)/pytest --numprocesses 2 --dist worksteal -m 'not stack and not slow'

lint: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

versions: setup
	UV=$(UV) .ci/versions

# Resolved for the oldest Python that coord supports, so the pins hold on all of them.
pins: .venv/.made
	$(UV) pip compile --quiet pyproject.toml --all-extras --group build --python-version 3.11 \
		--no-annotate --no-header --output-file constraints.txt
