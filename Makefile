PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/.installed
# mypy and import-linter find the three folders under their installed names through these links.
TREE := build/tree/nodewake

# Quix Streams pins older versions of what Nodewake uses, so it is installed apart.
PEERS := build/peers
SPEED := PYTHONPATH=benchmarks $(BIN)/python -m speed
GRIDS := $(if $(DATA),--data $(DATA))

.PHONY: install demo test lint pins grafana screenshots bench bench-model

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

bench: $(INSTALLED) $(PEERS)
	$(SPEED).forecast_stream --peers $(PEERS)
	$(SPEED).phasors $(GRIDS)
	$(SPEED).alert_delay $(GRIDS)
	$(SPEED).dashboard $(GRIDS)
	$(SPEED).model
	$(SPEED).worker
	$(SPEED).scaling
	$(SPEED).commands $(GRIDS)

# In any Python that has torch, torch-geometric, torchdiffeq and NumPy. It installs nothing.
bench-model: $(TREE)
	PYTHONPATH=build/tree:benchmarks $(PYTHON) -m speed.model

grafana: $(INSTALLED)
	$(BIN)/python deploy/grafana/generate.py > deploy/grafana/nodewake.json

screenshots: $(INSTALLED)
	$(BIN)/python docs/screenshot.py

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

$(PEERS): | $(INSTALLED)
	$(BIN)/pip install --target $@ --no-warn-conflicts quixstreams==3.28.1
