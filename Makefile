# Each target installs what it needs into $(VENV), at the versions in $(PINS).
PYTHON ?= python3
VENV ?= .venv
PINS := binder/requirements.txt
BIN := $(VENV)/bin

.PHONY: help lab test notebooks book lint
.NOTPARALLEL:

help:
	@echo "make lab        open your own copy of the book in JupyterLab (ARGS go to droplab)"
	@echo "make test       run the tests, doctests and notebooks (ARGS go to pytest)"
	@echo "make notebooks  run the notebooks and save their outputs (ARGS picks some)"
	@echo "make book       build the static site in build/book"
	@echo "make lint       check style, types and layers"

# A copy: JupyterLab saves into any notebook that it opens, and the tests check the originals.
lab: $(VENV)/.has-package
	$(BIN)/python -m droplab $(ARGS)

test: $(VENV)/.has-test
	$(BIN)/python -m pytest $(ARGS)

notebooks: $(VENV)/.has-test
	$(BIN)/python scripts/run_notebooks.py $(ARGS)

# From scratch each time: Sphinx does not repeat the warnings of a page that it has cached.
book: $(VENV)/.has-book
	rm -rf build/book build/doctrees
	$(BIN)/python -m sphinx --fail-on-warning --quiet -c docs -d build/doctrees . build/book
	@echo "Open build/book/index.html"

lint: $(VENV)/.has-lint
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

# .has-package stands for droplab alone, and .has-NAME for droplab with its extra NAME.
$(VENV)/.has-%: pyproject.toml $(PINS) | $(BIN)/pip
	@echo "Installing into $(VENV). The first time takes a few minutes."
	$(BIN)/python -m pip install --quiet -c $(PINS) -e ".$(if $(filter package,$*),,[$*])"
	@touch $@

$(BIN)/pip:
	@$(PYTHON) -c "import sys; sys.exit(sys.version_info < (3, 11))" || { \
	    echo "droplab needs Python 3.11 or newer, and '$(PYTHON)' is older or missing."; \
	    echo "Install one and name it, as in: make $(MAKECMDGOALS) PYTHON=python3.13"; \
	    exit 1; } >&2
	$(PYTHON) -m venv $(VENV)
