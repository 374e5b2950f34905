# make demo [INPUT=photo.jpg]   draw meshes on a photo or a video
# make test                     lint, types and tests
# Both first build .venv, with the first of these Pythons that is there, or with PYTHON=...
SUITS = -c "import sys; sys.exit(sys.version_info < (3, 10))" 2>/dev/null
PYTHON ?= $(shell for name in python3.11 python3.12 python3.13 python3.14 python3.10 python3 python; do \
    $$name $(SUITS) && break; done; echo $$name)
BIN := .venv/bin
OUT ?= results
SAMPLE = $$($(BIN)/python -c "import skimage.data as d; print(d.data_dir)")/astronaut.png

# Taken as typed and passed through the environment, so that any file name stays a file name.
export DEMO_INPUT := $(value INPUT)
unexport INPUT

.PHONY: demo test lint install

demo: install
	@$(BIN)/feater infer --out "$(OUT)" -- "$${DEMO_INPUT:-$(SAMPLE)}"
	@echo "The overlay and the JSON are in $(OUT)/"

test: lint
	OMP_NUM_THREADS=1 $(BIN)/pytest -n 2 --dist worksteal

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

install: .venv/installed

.venv/installed: pyproject.toml setup.py
	@$(PYTHON) $(SUITS) || { echo "Python 3.10 or later is needed. Name one with" \
	    "make PYTHON=/path/to/python3." >&2; exit 1; }
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --editable ".[standalone,dev]" || { echo "pip could not install the package" \
	    "that it names above. Without a network, supply wheels as docs/install.md says." >&2; exit 1; }
	@# OpenMMLab requires the OpenCV build that links to libGL, which servers often lack.
	@$(BIN)/python -c "import cv2" 2>/dev/null || \
	    $(BIN)/pip install --force-reinstall --no-deps "opencv-python-headless<4.12"
	@touch $@
