PYTHON ?= python3
VENV ?= .venv
# The torch to install. For another build: make setup TORCH="torch --index-url https://download.pytorch.org/whl/cu126"
TORCH ?= torch==2.13.0
BIN := $(VENV)/bin

.PHONY: setup demo test lint bench reproduce-retouch reproduce-costa

setup: $(VENV)/.installed

$(VENV)/.installed: pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --quiet $(TORCH)
	$(BIN)/python -m pip install --quiet --editable ".[dev]"
	touch $@

demo: setup
	$(BIN)/uqseg demo

test: setup
	$(BIN)/python -m pytest

lint: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

# The published protocols, with the papers' figures beside ours. They need a GPU and days. OPTIONS go to uqseg compare.
reproduce-retouch: STUDY := retouch_uq --losses all
reproduce-costa: STUDY := costa_effens --backbones all --method baseline,efficient_ensemble
reproduce-retouch reproduce-costa: setup
	@test -n "$$DATA" || { echo "Name the data set's folder: make $@ DATA=FOLDER" >&2; exit 1; }
	$(BIN)/uqseg compare $(STUDY) "$$DATA" --preset paper --output_dir runs/$@ $(OPTIONS)

# Against stock MONAI. OPTIONS="--mode full" takes the full sizes.
bench: setup
	$(BIN)/python -m benchmarks $(OPTIONS)
