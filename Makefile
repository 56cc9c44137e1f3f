PYTHON ?= python3
VENV := .venv
BIN := $(VENV)/bin
LOWEST := build/lowest
# pip compiles on one core. A file that this Python cannot compile is never imported by it.
COMPILE := $(BIN)/python -m compileall -qq -j 0 $(VENV)/lib >/dev/null 2>&1 || true

.PHONY: report test test-lowest lint

report: $(VENV)/.product
	$(BIN)/slopecheck verify $(ARGS)

test: $(VENV)/.dev
	$(BIN)/pytest -n 2 --dist worksteal $(ARGS)

test-lowest: $(LOWEST)/.dev
	$(LOWEST)/bin/pytest -n 2 --dist worksteal $(ARGS)

lint: $(VENV)/.dev build/ns/slopecheck
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	cd build/ns && PYTHONPATH=. ../../$(BIN)/lint-imports --config ../../pyproject.toml --no-cache

$(BIN)/pip:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.product: pyproject.toml requirements.lock | $(BIN)/pip
	$(BIN)/pip install --quiet --no-compile --constraint requirements.lock --editable .
	@$(COMPILE)
	touch $@

$(VENV)/.dev: pyproject.toml requirements.lock | $(BIN)/pip
	$(BIN)/pip install --quiet --no-compile --constraint requirements.lock --editable ".[dev]"
	@$(COMPILE)
	touch $@ $(VENV)/.product

# The product's dependencies at their floors. The second install adds the newest test tools, and leaves those alone.
# It writes typer again, since transformers brings a newer typer-slim, which has the same files.
$(LOWEST)/.dev: pyproject.toml
	$(PYTHON) -m venv --clear $(LOWEST)
	$(LOWEST)/bin/pip install --quiet uv
	$(LOWEST)/bin/uv pip install --quiet --python $(LOWEST) --resolution lowest-direct --editable ".[dask,lightning,transformers]"
	$(LOWEST)/bin/uv pip freeze --quiet --python $(LOWEST) --exclude-editable --exclude setuptools > $(LOWEST)/floors.txt
	$(LOWEST)/bin/uv pip install --quiet --python $(LOWEST) --constraint $(LOWEST)/floors.txt --editable ".[dev]" --reinstall-package typer
	touch $@

# mypy and import-linter must see the three folders in the shape they are installed in.
build/ns/slopecheck:
	mkdir -p $@
	for layer in theory numerics verify; do ln -s ../../../$$layer $@/$$layer; done
