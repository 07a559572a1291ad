PYTHON ?= python3
ENVIRONMENT ?= environment.yml
BIN := .venv/bin
INSTALLED := .venv/.installed
# The environment remembers its kind, so that a later update keeps CUDA.
USES_CUDA := $(wildcard .venv/.cuda)

.PHONY: install install-cuda demo test lint

install: $(INSTALLED)

install-cuda: .venv/.cuda
	$(MAKE) install

demo: $(INSTALLED)
	$(BIN)/python tools/demo.py

test: $(INSTALLED)
	PATH="$(CURDIR)/$(BIN):$$PATH" $(BIN)/python -m pytest

lint: $(INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/biome ci --error-on-warnings
	$(BIN)/mypy
	$(BIN)/lint-imports

.venv/.cuda:
	mkdir -p .venv
	touch $@

# detectron2 has no wheel, so the environment comes from conda-forge, through py-rattler.
.venv/.created: $(ENVIRONMENT) $(USES_CUDA)
	$(PYTHON) -m venv .bootstrap
	.bootstrap/bin/pip install --quiet "py-rattler>=0.20,<1" pyyaml
	.bootstrap/bin/python tools/create_environment.py $(ENVIRONMENT) .venv $(if $(USES_CUDA),--cuda)
	rm -rf .bootstrap
	@# Packages come without bytecode, which costs seconds at start. A few hold no valid Python.
	$(BIN)/python -W ignore -m compileall -qq -j 0 -x '/tests?/' .venv/lib/python3.*/site-packages || true
	touch $@

$(INSTALLED): .venv/.created setup.py
	$(BIN)/python -m pip install --quiet --no-build-isolation --editable ".[dev,video]"
	$(BIN)/python -m pip install --quiet --no-deps sgbench==1.0.0  # its own pin would downgrade numpy
	touch $@
