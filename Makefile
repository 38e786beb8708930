PYTHON ?= python3
BIN := .venv/bin
SYNTH ?= ../shared/tools/synth_coco.py
BOXES ?= ../shared/data/coco-boxes

.PHONY: run test test-tools lint format bench conformance exhaustive screenshots

run: .venv/installed  ## Open the explorer: make run ARGS="path/to/dataset"
	$(BIN)/anchorscope $(ARGS)

test:
	$(MAKE) -j2 lint test-tools
	$(BIN)/pytest -q -n 2 --dist worksteal

# After Node, since apt installs one thing at a time.
test-tools: node_modules/installed
	$(BIN)/python scripts/provision.py browser
	$(BIN)/python -c 'from anchorscope.anchors.audit.compiling import load_kernel; load_kernel()'

lint: .venv/dev-installed node_modules/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy --strict app
	mkdir -p .venv/typed && ln -sfn ../../app .venv/typed/anchorscope
	MYPYPATH=.venv/typed $(BIN)/mypy --strict benchmarks scripts
	$(BIN)/lint-imports --no-cache --no-logo
	PATH="$(CURDIR)/$(BIN):$$PATH" npm run --silent check

format: .venv/dev-installed node_modules/installed
	$(BIN)/ruff check --fix-only .
	$(BIN)/ruff format .
	PATH="$(CURDIR)/$(BIN):$$PATH" npm run --silent format

bench: .venv/installed .venv-torch/installed .bench/train .bench/val .bench/train10
	.venv-torch/bin/python scripts/provision.py browser
	$(BIN)/python -m benchmarks.first_open .bench/train
	.venv-torch/bin/python -m benchmarks.assignment .bench/val
	.venv-torch/bin/python -m benchmarks.audit .bench/train
	.venv-torch/bin/python -m benchmarks.slider .bench/val
	$(BIN)/python -m benchmarks.audit_growth .bench/train .bench/train10
	.venv-torch/bin/python -m benchmarks.compiling .bench/val
	$(BIN)/python -m benchmarks.fit $(BOXES)
	.venv-torch/bin/python -m benchmarks.predictions .bench/val
	.venv-torch/bin/python -m benchmarks.batches

exhaustive: .venv/dev-installed
	$(BIN)/pytest -q -n 2 -m exhaustive

conformance: .venv-torch/installed
	.venv-torch/bin/pytest -q conformance

screenshots: .venv/dev-installed
	$(BIN)/python scripts/provision.py browser
	$(BIN)/python -m scripts.screenshots

.bench/%: | .venv/installed
	rm -rf $@.partial
	$(BIN)/python $(SYNTH) $@.partial $*
	mv $@.partial $@

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.version_info < (3, 11) and sys.exit("Anchorscope needs Python 3.11 or later: make PYTHON=python3.12")'
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml | $(BIN)/python
	$(BIN)/pip install --quiet --editable .
	touch $@

.venv/dev-installed: pyproject.toml | $(BIN)/python
	$(BIN)/pip install --quiet --no-compile --editable '.[dev]'
	touch $@ .venv/installed

.venv-torch/installed: pyproject.toml
	$(PYTHON) -m venv .venv-torch
	.venv-torch/bin/pip install --quiet --editable . playwright pytest torch torchvision
	touch $@

node_modules/installed: package.json | .venv/dev-installed
	$(BIN)/python scripts/provision.py node
	PATH="$(CURDIR)/$(BIN):$$PATH" npm install --no-audit --no-fund
	touch $@
