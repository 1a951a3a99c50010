PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/.installed
# mypy and import-linter find the three folders under their installed names through these links.
TREE := build/tree/nodewake

.PHONY: install demo test lint pins

install: $(INSTALLED)

demo: $(INSTALLED)
	$(BIN)/nodewake demo

test: lint
	$(BIN)/pytest

lint: $(INSTALLED) $(TREE)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	PYTHONPATH=build/tree $(BIN)/lint-imports --no-logo

pins: $(INSTALLED)
	$(BIN)/pip freeze --exclude-editable > pins.txt

$(INSTALLED): pyproject.toml pins.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --constraint pins.txt --editable '.[dev]'
	touch $@

$(TREE):
	mkdir -p $@
	touch $@/__init__.py
	for folder in models connectors pipelines; do ln -s ../../../$$folder $@/$$folder; done
