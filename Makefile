VENV ?= .venv
JAX_VENV = $(VENV)-jax
# uv finds or fetches the interpreter that .python-version names.
UV := $(or $(shell command -v uv),$(abspath $(VENV))-uv/bin/uv)
PYTEST = -m pytest -q -n 2 --dist loadfile

# Two workers fill two cores. Their linear algebra would spin on further threads.
test test-slow test-jax: export OMP_NUM_THREADS = 1
test test-slow test-jax: export TF_NUM_INTRAOP_THREADS = 1

# Like pip, trust the system's certificates and look in the user's folder of wheels.
export UV_SYSTEM_CERTS = 1
# uv compiles no bytecode, and without it each process spends seconds on TensorFlow's source.
unexport PYTHONDONTWRITEBYTECODE
INSTALL = $(UV) pip install -q $(addprefix --find-links ,$(PIP_FIND_LINKS))

.PHONY: demo test test-slow test-jax lint api dist try-gpu-image

demo: $(VENV)/core
	$(VENV)/bin/cyclekeras demo --out runs/demo

test: $(VENV)/installed
	$(VENV)/bin/python $(PYTEST)

test-slow: $(VENV)/installed
	$(VENV)/bin/python $(PYTEST) -m slow

test-jax: $(JAX_VENV)/installed
	KERAS_BACKEND=jax $(JAX_VENV)/bin/python $(PYTEST) -m "core and not slow"

lint: $(VENV)/installed
	$(VENV)/bin/ruff check .
	$(VENV)/bin/ruff format --check .
	$(VENV)/bin/mypy
	$(VENV)/bin/lint-imports
	npx --yes @bazel/buildifier@8.2.1 -mode=check -lint=warn BUILD MODULE.bazel

# The reference, from the docstrings of the public names and of their base classes.
api: $(VENV)/installed
	$(VENV)/bin/pdoc --docformat google -o build/api cyclekeras cyclekeras.backend \
		cyclekeras.errors cyclekeras.cygen.base

# The sdist, and the wheel built from it.
dist: | $(UV)
	rm -rf dist
	$(UV) build -q

# Does the tree run on what GPU images ship: Python 3.12 and JAX 0.11, without TensorFlow?
GPU_IMAGE_PYTHON ?= 3.12
try-gpu-image: | $(UV)
	$(UV) venv -q --clear --no-project -p $(GPU_IMAGE_PYTHON) $(VENV)-3.12
	$(UV) pip compile -q setup.py --no-deps --no-annotate --no-header | sed 's/==.*//' \
		| grep -vxE 'tensorflow|tf-keras|keras-nlp' | $(INSTALL) -p $(VENV)-3.12 -r - "jax==0.11.*" pytest hypothesis
	KERAS_BACKEND=jax $(VENV)-3.12/bin/python -m pytest -q -p no:cacheprovider tests/test_gpu_image.py

# Any Python can install uv. Outside this folder, pyenv does not insist on ours.
$(UV):
	cd / && python3 -m venv $(abspath $(VENV))-uv
	$(VENV)-uv/bin/pip install -q uv

# The library alone, which is all that the demo needs.
$(VENV)/core: setup.py .python-version | $(UV)
	$(UV) venv -q --clear $(VENV)
	$(INSTALL) -p $(VENV) -e .
	touch $@

# With every extra for TensorFlow.
$(VENV)/installed: $(VENV)/core
	$(INSTALL) -p $(VENV) -e ".[dev,gnn,metrics,reference]"
	touch $@

# Without TensorFlow.
$(JAX_VENV)/installed: setup.py .python-version | $(UV)
	$(UV) venv -q --clear $(JAX_VENV)
	$(INSTALL) -p $(JAX_VENV) -e ".[dev,jax]"
	$(UV) pip uninstall -q -p $(JAX_VENV) tensorflow tensorflow-text tf-keras
	touch $@
