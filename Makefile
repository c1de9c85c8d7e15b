IS_NEW_ENOUGH := -c 'import sys; sys.exit(sys.version_info < (3, 11))'
# A Mac's own python3 is 3.9, even once a newer one is installed beside it.
PYTHON ?= $(shell for each in python3 python3.13 python3.12 python3.11 python3.14; do \
	$$each $(IS_NEW_ENOUGH) 2>/dev/null && echo $$each && exit; done; echo python3)
VENV ?= .venv
BIN := $(VENV)/bin
LOWEST ?= .venv-lowest
SIDE_BY_SIDE := --numprocesses logical --maxprocesses 4 --dist loadfile

.PHONY: environment install demo test test-lowest lint

install: $(VENV)/.core

demo: $(VENV)/.core
	$(BIN)/lipcmd-collect demo

test: $(VENV)/.test
	$(BIN)/pytest $(SIDE_BY_SIDE)

# The tests, with each dependency at the lowest version that pyproject.toml allows. Needs Python 3.11.
test-lowest:
	$(PYTHON) -m venv --clear $(LOWEST)
	$(LOWEST)/bin/pip install --quiet uv
	$(LOWEST)/bin/uv pip install --python $(LOWEST) --resolution lowest-direct --editable ".[test]"
	$(LOWEST)/bin/pytest $(SIDE_BY_SIDE)

lint: $(VENV)/.test $(VENV)/.lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

$(BIN)/pip:
	@$(PYTHON) $(IS_NEW_ENOUGH) 2>/dev/null || { \
		echo "Python 3.11 or later is needed, and $(PYTHON) is $$($(PYTHON) -V 2>&1 | grep '^Python ' || echo missing)."; \
		echo "Install one (on a Mac: brew install python@3.13, or from python.org), and run make again."; \
		echo "To name one that is not on your PATH: make $(MAKECMDGOALS) PYTHON=/path/to/python3"; exit 1; } >&2
	$(PYTHON) -m venv $(VENV)

environment: | $(BIN)/pip
	@$(BIN)/python $(IS_NEW_ENOUGH) 2>/dev/null || { \
		echo "$(VENV) was made with a Python that is older than 3.11, or is gone."; \
		echo "Delete that folder, and run make again."; exit 1; } >&2

$(VENV)/.core: pyproject.toml | environment
	$(BIN)/pip install --quiet --prefer-binary --editable .
	@touch $@

$(VENV)/.test $(VENV)/.lint: $(VENV)/.%: pyproject.toml | environment
	$(BIN)/pip install --quiet --prefer-binary --editable ".[$*]"
	@touch $@
