PYTHON ?= python3
BIN := .venv/bin
SYNTH ?= ../shared/tools/synth_coco.py

.PHONY: run test lint format bench screenshots

run: .venv/installed  ## Open the explorer: make run ARGS="path/to/dataset"
	$(BIN)/anchorscope $(ARGS)

test: lint
	$(BIN)/python scripts/provision.py browser
	$(BIN)/pytest -q -n 2

lint: .venv/dev-installed node_modules/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy --strict app
	$(BIN)/mypy --strict benchmarks scripts
	$(BIN)/lint-imports --no-cache
	PATH="$(CURDIR)/$(BIN):$$PATH" npm run --silent check

format: .venv/dev-installed node_modules/installed
	$(BIN)/ruff check --fix-only .
	$(BIN)/ruff format .
	PATH="$(CURDIR)/$(BIN):$$PATH" npm run --silent format

bench: .venv/installed .bench/train
	$(BIN)/python benchmarks/first_open.py .bench/train

screenshots: .venv/dev-installed
	$(BIN)/python scripts/provision.py browser
	$(BIN)/python -m scripts.screenshots

.bench/train: | .venv/installed
	rm -rf $@.partial
	$(BIN)/python $(SYNTH) $@.partial train
	mv $@.partial $@

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.version_info < (3, 11) and sys.exit("Anchorscope needs Python 3.11 or later: make PYTHON=python3.12")'
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml | $(BIN)/python
	$(BIN)/pip install --quiet --editable .
	touch $@

.venv/dev-installed: pyproject.toml | $(BIN)/python
	$(BIN)/pip install --quiet --editable '.[dev]'
	touch $@ .venv/installed

node_modules/installed: package.json | .venv/dev-installed
	$(BIN)/python scripts/provision.py node
	PATH="$(CURDIR)/$(BIN):$$PATH" npm install --no-audit --no-fund
	touch $@
