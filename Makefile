PYTHON ?= python3
BIN := .venv/bin
# The fit benchmark takes real COCO boxes if they lie beside the clone, and generated ones if not.
BOXES ?= $(or $(wildcard ../shared/data/coco-boxes),.bench/boxes)
# That of label issues needs real data, and is left out without it.
REAL ?= ../shared/data

# Else each server would compile the kernel in the background. `benchmarks/compiling.py` times that.
COMPILE := from anchorscope.anchors.audit.compiling import load_kernel; load_kernel()

# Packages are installed uncompiled, so without bytecode each process of a test compiles its imports.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: run test test-tools wheel oldest lint format bench conformance exhaustive firefox docs screenshots

run: .venv/installed  ## Open the explorer: make run ARGS="path/to/dataset"
	$(BIN)/anchorscope $(ARGS)

test:
	$(MAKE) -j2 lint test-tools wheel
	$(BIN)/pytest -q -n 2 --dist worksteal

# After Node, since apt installs one thing at a time.
test-tools: node_modules/installed
	$(BIN)/python scripts/provision.py browser
	$(BIN)/python -c '$(COMPILE)'

wheel: .venv/dev-installed
	$(BIN)/python scripts/check_wheel.py

# The tests, with each dependency at its lower bound. The Starlette of that time tests through httpx.
oldest: node_modules/installed
	$(BIN)/pip install --quiet uv
	$(BIN)/uv venv --quiet --clear --python $(BIN)/python .venv-oldest
	$(BIN)/uv pip compile --quiet --resolution lowest-direct --no-deps --extra remote --extra cluster --extra models \
		--extra codecs --output-file .venv-oldest/bounds.txt pyproject.toml
	$(BIN)/uv pip install --quiet --python .venv-oldest --requirements .venv-oldest/bounds.txt \
		--editable '.[test]' httpx
	$(BIN)/uv pip install --quiet --python .venv-oldest --no-deps lvis
	.venv-oldest/bin/python scripts/provision.py browser
	.venv-oldest/bin/pytest -q -n 2 --dist worksteal -W ignore::DeprecationWarning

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

# Every benchmark runs, and any miss fails the whole. For some only: make bench ONLY="filters crowd"
ONLY ?= first_open first_screen filters scrolling growth crowd \
	assignment audit simulation slider audit_growth compiling fit predictions runs edits diff many_categories batches models \
	large_photos many_objects small_masks \
	$(if $(wildcard $(REAL)/mnist-results),label_issues map)
DATA_first_open := .bench/train
DATA_first_screen := .bench/train
DATA_filters := .bench/train
DATA_scrolling := .bench/train
DATA_growth := .bench/train .bench/train10
DATA_crowd := .bench/train
DATA_assignment := .bench/val
DATA_audit := .bench/train
DATA_simulation := .bench/train
DATA_slider := .bench/val
DATA_audit_growth := .bench/train .bench/train10
DATA_compiling := .bench/val
DATA_fit := $(BOXES)
DATA_label_issues := $(addprefix $(REAL)/,mnist mnist-results/probabilities.npy \
	coco-mini/annotations/instances_val2017.json coco-mini/results/detr_val2017_bbox.json)
DATA_map := $(REAL)/mnist
DATA_predictions := .bench/val
DATA_runs := .bench/val
DATA_edits := .bench/train
DATA_diff := .bench/train
DATA_models := .bench/models

bench: .venv-torch/installed $(foreach name,$(ONLY),$(DATA_$(name)))
	.venv-torch/bin/python scripts/provision.py browser
	.venv-torch/bin/python -c '$(COMPILE)'
	$(MAKE) --keep-going $(ONLY:%=bench-%)

bench-%:
	.venv-torch/bin/python -m benchmarks.$* $(DATA_$*)

exhaustive: test-tools
	$(BIN)/pytest -q -n 2 --dist worksteal -m exhaustive
	$(MAKE) firefox

firefox: test-tools
	$(BIN)/python scripts/provision.py firefox
	TEST_BROWSER=firefox $(BIN)/pytest -q -n 2 --dist worksteal -m '' @tests/browser/in_firefox.txt

conformance: .venv-torch/installed
	.venv-torch/bin/pytest -q conformance

docs: .venv/installed
	$(BIN)/python -m scripts.reference

screenshots: .venv/dev-installed
	$(BIN)/python scripts/provision.py browser
	$(BIN)/python -m scripts.screenshots

.bench/models:
	mkdir -p $@

.bench/%: | .venv/installed
	rm -rf $@.partial
	$(BIN)/python -m benchmarks.synth_coco $@.partial $*
	mv $@.partial $@

# The pip that comes with Python 3.11 takes half as long again to install the rest.
$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.version_info < (3, 11) and sys.exit("Anchorscope needs Python 3.11 or later: make PYTHON=python3.12")'
	$(PYTHON) -m venv --upgrade-deps .venv > /dev/null

.venv/installed: pyproject.toml | $(BIN)/python
	$(BIN)/pip install --quiet --editable .
	touch $@

.venv/dev-installed: pyproject.toml | $(BIN)/python
	$(BIN)/pip install --quiet --no-compile --editable '.[dev]'
	$(BIN)/pip install --quiet --no-deps lvis  # the reference for LVIS, without its OpenCV
	touch $@ .venv/installed

.venv-torch/installed: pyproject.toml
	$(PYTHON) -m venv --upgrade-deps .venv-torch > /dev/null
	.venv-torch/bin/pip install --quiet --editable '.[models]' 'cleanlab[datalab]' 'hotcoco[browse]' hypothesis onnxslim playwright psutil pytest sahi timm torch torchvision transformers ultralytics umap-learn
	touch $@

node_modules/installed: package.json | .venv/dev-installed
	$(BIN)/python scripts/provision.py node
	PATH="$(CURDIR)/$(BIN):$$PATH" npm install --no-audit --no-fund
	touch $@
