PYTHON ?= python3
VENV ?= .venv
JAX_VENV = $(VENV)-jax
UV = $(VENV)-uv/bin/uv
PYTEST = -m pytest -q -n 2 --dist loadfile

# Two workers fill two cores. Their linear algebra would spin on further threads.
test test-slow test-jax: export OMP_NUM_THREADS = 1
test test-slow test-jax: export TF_NUM_INTRAOP_THREADS = 1

# Like pip, trust the system's certificates and look in the user's folder of wheels.
export UV_SYSTEM_CERTS = 1
INSTALL = $(UV) pip install -q $(addprefix --find-links ,$(PIP_FIND_LINKS))

.PHONY: demo test test-slow test-jax lint api dist

demo: $(VENV)/installed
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
		cyclekeras.errors cyclekeras.models.latent_model cyclekeras.models.prior_free

# The sdist, and the wheel built from it.
dist: | $(UV)
	rm -rf dist
	$(UV) build -q --python $(PYTHON)

$(UV):
	$(PYTHON) -m venv $(VENV)-uv
	$(VENV)-uv/bin/pip install -q uv

# With every extra for TensorFlow, which means the oldest Keras that is supported.
$(VENV)/installed: setup.py | $(UV)
	$(PYTHON) -m venv --without-pip $(VENV)
	$(INSTALL) -p $(VENV) -e ".[dev,t5,gnn,metrics,reference]"
	touch $@

# Without TensorFlow, and on the newest Keras.
$(JAX_VENV)/installed: setup.py | $(UV)
	$(PYTHON) -m venv --without-pip $(JAX_VENV)
	$(INSTALL) -p $(JAX_VENV) -e ".[dev,jax]" "keras==3.16.*"
	$(UV) pip uninstall -q -p $(JAX_VENV) tensorflow tf-keras
	touch $@
