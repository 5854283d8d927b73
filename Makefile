PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
LOWEST := $(VENV)/lowest
# These lean hardest on other libraries, and need neither PyTorch nor Slicer.
LOWEST_TESTS := $(wildcard $(patsubst %,Testing/engine/test_%.py,batch_tables cli dicom_* files lettering optic_folder read receiving rtstruct))
# Slicer's views and panels need a display.
DISPLAY_WRAPPER := $(if $(DISPLAY),,$(if $(shell command -v xvfb-run),xvfb-run -a))

.PHONY: demo test test-lowest lint bench environments

demo: $(VENV)/.engine
	$(BIN)/ctassist demo -o demo-output

test: $(VENV)/.tests
	$(DISPLAY_WRAPPER) $(BIN)/python -m pytest $(PYTEST_ARGS)

# Tests the installed wheel, not the checkout, with the lowest version of each dependency that pyproject.toml allows.
test-lowest: $(LOWEST)/.packages
	rm -rf $(LOWEST)/source && mkdir $(LOWEST)/source
	tar -cf - --exclude __pycache__ pyproject.toml README.md LICENSE ctassist | tar -xf - -C $(LOWEST)/source
	$(LOWEST)/bin/pip install --quiet --no-deps --force-reinstall $(LOWEST)/source
	env -u PYTHONPATH $(LOWEST)/bin/pytest -o pythonpath=Testing $(PYTEST_ARGS) $(LOWEST_TESTS)

bench: $(VENV)/.tests
	$(DISPLAY_WRAPPER) $(BIN)/python -m benchmarks.speed $(BENCH_ARGS)

lint: $(VENV)/.tests
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

environments: $(VENV)/.tests $(LOWEST)/.packages

$(BIN)/pip:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.engine: pyproject.toml Testing/constraints.txt | $(BIN)/pip
	$(BIN)/pip install --quiet --constraint Testing/constraints.txt --editable .
	touch $@

$(VENV)/.tests: pyproject.toml Testing/constraints.txt | $(BIN)/pip
	$(BIN)/pip install --quiet --constraint Testing/constraints.txt --editable ".[test]"
	$(BIN)/pip install --quiet --no-deps pylidc==0.2.3
	touch $@ $(VENV)/.engine

# This dcmqi is the one that Slicer 5.12 bundles.
$(LOWEST)/.packages: pyproject.toml | $(BIN)/pip
	$(PYTHON) -m venv --clear $(LOWEST)
	sed -n '/^dependencies/,/^]/s/.*"\(.*\)>=\(.*\)".*/\1==\2/p' pyproject.toml >$(LOWEST)/requirements.txt
	$(LOWEST)/bin/pip install --quiet --requirement $(LOWEST)/requirements.txt dcmqi==0.4.0 pytest pytest-xdist
	touch $@
