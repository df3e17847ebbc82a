PYTHON ?= python3
VENV ?= .venv
JAX_VENV = $(VENV)-jax
PYTEST = -m pytest -q -n 2 --dist loadfile

.PHONY: demo test test-jax lint

demo: $(VENV)/installed
	$(VENV)/bin/cyclekeras demo --out runs/demo

test: $(VENV)/installed
	$(VENV)/bin/python $(PYTEST)

test-jax: $(JAX_VENV)/installed
	KERAS_BACKEND=jax $(JAX_VENV)/bin/python $(PYTEST) -m core

lint: $(VENV)/installed
	$(VENV)/bin/ruff check .
	$(VENV)/bin/ruff format --check .
	$(VENV)/bin/mypy
	$(VENV)/bin/lint-imports

$(VENV)/installed: setup.py
	$(PYTHON) -m venv $(VENV)
	$(VENV)/bin/pip install -q -e ".[dev]"
	touch $@

# Without TensorFlow, and on the oldest Keras that is supported.
$(JAX_VENV)/installed: setup.py
	$(PYTHON) -m venv $(JAX_VENV)
	$(JAX_VENV)/bin/pip install -q -e ".[dev,jax]" "keras==3.15.*"
	$(JAX_VENV)/bin/pip uninstall -q -y tensorflow tf-keras
	touch $@
