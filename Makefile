PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/installed
TRITON := .venv/triton-installed
VIDEO := .venv/video-installed
VIDEO_PACKAGES := libcairo2-dev libpango1.0-dev pkg-config fonts-liberation
# Files stay in order, so that those of tests/viz can share one browser and one app.
PYTEST := $(BIN)/python -m pytest --numprocesses auto --maxprocesses 4 --dist loadfile \
	--no-loadscope-reorder

.PHONY: app install test test-slow test-triton test-video lint video video-install voice-install

app: $(INSTALLED)
	$(BIN)/warpsight app

install: $(INSTALLED)

test: $(INSTALLED)
	$(PYTEST) -m "not slow and not video and not triton"

test-slow: $(INSTALLED)
	$(PYTEST) -m "slow and not video and not triton"

test-triton: $(TRITON)
	$(PYTEST) -m triton

test-video: $(VIDEO)
	$(PYTEST) -m video

lint: $(INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

video: $(VIDEO)
	$(BIN)/warpsight render pipeline -o pipeline.mp4

video-install: $(VIDEO)

voice-install: $(VIDEO)
	$(BIN)/python -m pip install --constraint constraints.txt --editable ".[voice]"

$(TRITON): $(INSTALLED)
	$(BIN)/python -m pip install --constraint constraints.txt --editable ".[dev,triton]"
	touch $@

$(VIDEO): $(INSTALLED)
	@pkg-config --exists cairo pangocairo 2>/dev/null || { \
		echo "manim builds against Cairo and Pango. On Debian: sudo apt-get install $(VIDEO_PACKAGES)" >&2; \
		exit 2; }
	$(BIN)/python -m pip install --constraint constraints.txt --editable ".[dev,video]"
	touch $@

$(INSTALLED): pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --constraint constraints.txt --editable ".[dev]"
	touch $@
