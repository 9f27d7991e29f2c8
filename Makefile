# Each target installs what it needs into $(VENV), at the versions in $(PINS).
PYTHON ?= python3
VENV ?= .venv
PINS := requirements-dev.txt
BIOME := npx --yes @biomejs/biome@2.6.11
BIN := $(VENV)/bin
PACKAGE := droplab droplab_server.py

.PHONY: help lab test notebooks book test-site test-binder lint
.NOTPARALLEL:

help:
	@echo "make lab          open your own copy of the book in JupyterLab (ARGS go to droplab)"
	@echo "make test         run the tests, doctests and notebooks (ARGS go to pytest)"
	@echo "make notebooks    run the notebooks and save their outputs (ARGS picks some)"
	@echo "make book         build the static site in build/book (CHAPTERS records only some)"
	@echo "make test-site    build the site and test it in a browser, as wide as a phone"
	@echo "make test-binder  build what Binder builds, run the book there, and print its memory"
	@echo "make lint         check style, complexity, types, layers and JavaScript (needs Node.js)"

# A copy: JupyterLab saves into any notebook that it opens, and the tests check the originals.
lab: $(VENV)/.has-package
	$(BIN)/python -m droplab $(ARGS)

test: $(VENV)/.has-test
	$(BIN)/python -m pytest --numprocesses=auto --maxprocesses=4 $(ARGS)

notebooks: $(VENV)/.has-test
	$(BIN)/python scripts/run_notebooks.py $(ARGS)

# From scratch each time: Sphinx does not repeat the warnings of a page that it has cached.
book: $(VENV)/.has-book
	rm -rf build/book build/doctrees
	$(BIN)/python docs/site/record.py $(CHAPTERS)
	$(BIN)/python -m sphinx --fail-on-warning --quiet -c docs -d build/doctrees . build/book
	@echo "Open build/book/index.html"

test-site: book $(VENV)/.has-test
	$(BIN)/python -m pytest -m site tests/browser $(ARGS)

test-binder: $(VENV)/.has-test
	$(BIN)/python -m pytest -m binder tests/browser/test_binder.py $(ARGS)

lint: $(VENV)/.has-lint
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/ruff check --preview --select PLR0914 --ignore-noqa $(PACKAGE)
	$(BIN)/python scripts/check_complexity.py $(PACKAGE)
	$(BIN)/mypy
	$(BIN)/lint-imports
	@command -v npx >/dev/null || { echo "Linting JavaScript needs Node.js and npm." >&2; exit 1; }
	$(BIOME) lint --error-on-warnings

# .has-package stands for droplab alone, and .has-NAME for droplab with its extra NAME.
$(VENV)/.has-%: pyproject.toml $(PINS) | $(BIN)/pip
	@echo "Installing into $(VENV). The first time takes a few minutes."
	$(BIN)/python -m pip install --quiet -c $(PINS) -e ".$(if $(filter package,$*),,[$*])"
	@touch $@

# The pins have no wheels for a newer Python, where pip would start to compile SciPy.
$(BIN)/pip:
	@$(PYTHON) -c "import sys; sys.exit(not (3, 11) <= sys.version_info < (3, 15))" || { \
	    echo "droplab needs Python 3.11 to 3.14, and '$(PYTHON)' is" \
	        "$$($(PYTHON) --version 2>/dev/null || echo missing)."; \
	    echo "Install one and name it, as in: make $(MAKECMDGOALS) PYTHON=python3.13"; \
	    exit 1; } >&2
	$(PYTHON) -m venv $(VENV)
