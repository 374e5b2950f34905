# make demo [INPUT=photo.jpg]   draw meshes on a photo or a video
# make test                     lint, types and tests
# Both first build .venv with Python 3.14, or with PYTHON=... ONNX Runtime has no build for 3.15.
PYTHON ?= python$(shell cat .python-version)
SUITS = -c "import sys; sys.exit(sys.version_info < (3, 14))" 2>/dev/null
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

.venv/installed: pyproject.toml setup.py .python-version
	@$(PYTHON) $(SUITS) || { \
	    echo "Python 3.14 is needed. Name one with make PYTHON=/path/to/python3.14." >&2; exit 1; }
	@$(BIN)/python $(SUITS) || $(PYTHON) -m venv --clear .venv
	$(BIN)/pip install --editable ".[standalone,dev]" || { echo "pip could not install the package" \
	    "that it names above. Without a network, supply wheels as docs/install.md says." >&2; exit 1; }
	@# OpenMMLab requires the OpenCV build that links to libGL, which servers often lack.
	@$(BIN)/python -c "import cv2" 2>/dev/null || \
	    $(BIN)/pip install --force-reinstall --no-deps opencv-python-headless
	@touch $@
