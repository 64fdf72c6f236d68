PYTHON ?= python3
VENV ?= .venv
# The torch to install. For another build: make setup TORCH="torch --index-url https://download.pytorch.org/whl/cu126"
TORCH ?= torch==2.13.0
BIN := $(VENV)/bin

# MONAI Label needs Python 3.11 or older, pydicom 2.4 and torchvision, so it has an environment of its own.
LABEL_VENV ?= $(VENV)-label
# With LABEL_CONDA= or without such a program, the environment is a venv of PYTHON, and pip installs LABEL_TORCH.
LABEL_CONDA ?= $(firstword $(foreach name,micromamba mamba conda,$(shell command -v $(name))))
LABEL_TORCH ?= $(if $(LABEL_CONDA),pytorch=2.13.0 torchvision=0.28.0,torch==2.13.0 torchvision==0.28.0)

.PHONY: setup label-setup demo test test-label test-install lint bench label zoo reproduce-retouch reproduce-costa

setup: $(VENV)/.installed

$(VENV)/.installed: pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --quiet $(TORCH)
	$(BIN)/python -m pip install --quiet --editable ".[dev]"
	touch $@

label-setup: $(LABEL_VENV)/.installed

$(LABEL_VENV)/.installed: requirements-label.txt pyproject.toml
ifeq ($(LABEL_CONDA),)
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info >= (3, 12) and "MONAI Label needs Python 3.11: set PYTHON, or install conda.")'
	$(PYTHON) -m venv $(LABEL_VENV)
	$(LABEL_VENV)/bin/python -m pip install --quiet $(LABEL_TORCH)
else
	$(LABEL_CONDA) create --quiet --yes --prefix "$(abspath $(LABEL_VENV))" --override-channels --channel conda-forge \
		python=3.11 pip $(LABEL_TORCH)
endif
	$(LABEL_VENV)/bin/python -m pip install --quiet --requirement requirements-label.txt
	$(LABEL_VENV)/bin/python -m pip install --quiet --no-deps monailabel==0.8.5 pydicom-seg==0.4.1 --editable .
	touch $@

demo: setup
	$(BIN)/uqseg demo

test: setup
	$(BIN)/python -m pytest

test-label: setup label-setup
	UQSEG_LABEL_VENV="$(abspath $(LABEL_VENV))" $(BIN)/python -m pytest -m label

test-install: setup
	$(BIN)/python -m pytest -m install

lint: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

# The shell reads these variables itself, so a path may hold spaces and quotes. OPTIONS go to the uqseg command.
label: label-setup
	@test -n "$$BUNDLE" -a -n "$$STUDIES" || { echo "usage: make label BUNDLE=NAME [MODEL=FOLDER] STUDIES=FOLDER" >&2; exit 1; }
	$(LABEL_VENV)/bin/uqseg label "$$BUNDLE" "$$STUDIES" $${MODEL:+--model_dir "$$MODEL"} $${PORT:+--port "$$PORT"} $(OPTIONS)

zoo: setup
	@test -n "$$BUNDLE" || { echo "usage: make zoo BUNDLE=NAME [MODEL=FOLDER]" >&2; exit 1; }
	$(BIN)/uqseg zoo "$$BUNDLE" $${MODEL:+--model_dir "$$MODEL"} $(OPTIONS)

# The published protocols, with the papers' figures beside ours. They need a GPU and days. OPTIONS go to uqseg compare.
reproduce-retouch: STUDY := retouch_uq --losses all
reproduce-costa: STUDY := costa_effens --backbones all --method baseline,efficient_ensemble
reproduce-retouch reproduce-costa: setup
	@test -n "$$DATA" || { echo "Name the data set's folder: make $@ DATA=FOLDER" >&2; exit 1; }
	$(BIN)/uqseg compare $(STUDY) "$$DATA" --preset paper --output_dir runs/$@ $(OPTIONS)

# Against stock MONAI. OPTIONS="--mode full" takes the full sizes.
bench: setup
	$(BIN)/python -m benchmarks $(OPTIONS)
