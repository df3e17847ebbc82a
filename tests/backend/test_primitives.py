import keras
import numpy as np
import pytest
from keras import ops

from cyclekeras import backend

pytestmark = pytest.mark.core
X = np.array([1.0, 2.0, 3.0], "float32")


@pytest.mark.parametrize("jit_compile", [False, True])
def test_fold_differentiates_twice(jit_compile):
    def cube(x):
        return backend.fold(lambda power, row: power * x * row, ops.ones_like(x), ops.ones((3, 1)))

    second = backend.compiled(backend.grad(backend.grad(cube)), jit_compile=jit_compile)
    np.testing.assert_allclose(second(X), 6 * X)


def test_vjp_holds_closed_over_values_constant():
    x = ops.convert_to_tensor(X)
    value, pull_back = backend.vjp(lambda free: free * x, x)
    np.testing.assert_allclose(value, X**2)
    np.testing.assert_allclose(pull_back(ops.full_like(x, 2.0))[0], 2 * X)


def test_scan_stacks_in_the_order_of_its_inputs():
    for reverse, expected in [(False, [1, 3, 6]), (True, [6, 5, 3])]:
        sums = backend.scan(ops.add, ops.zeros(()), ops.convert_to_tensor(X), reverse)
        np.testing.assert_allclose(sums, expected)


def test_compiled_function_follows_the_weights():
    layer = keras.layers.Dense(1, kernel_initializer="ones")
    layer.build((None, 3))
    function = backend.compiled(layer, layer)
    assert float(function(X[None])[0, 0]) == 6
    layer.bias.assign([1.0])
    assert float(function(X[None])[0, 0]) == 7


def test_split_seeds_are_repeatable_and_independent():
    def draws(seed):
        normal = backend.tfd.Normal(0.0, 1.0)
        return np.array([normal.sample(2000, seed=s) for s in backend.split_seed(seed, 3)])

    np.testing.assert_array_equal(draws(7), draws(ops.convert_to_tensor(7)))
    correlations = np.corrcoef(np.concatenate([draws(7), draws(8)])) - np.eye(6)
    assert np.abs(correlations).max() < 0.1


def test_an_exact_product_and_its_gradient_ask_a_gpu_for_every_bit(monkeypatch):
    def cubes(x):
        return backend.exact_matmul(backend.exact_matmul(x, x), x)

    gradient, x = backend.grad(cubes), ops.convert_to_tensor(X.reshape(3, 1, 1))
    if keras.backend.backend() == "jax":
        import jax

        lines = jax.jit(gradient).lower(x).as_text().splitlines()
        exact = ["HIGHEST" in line for line in lines if "dot_general" in line]
    else:
        import tensorflow as tf

        monkeypatch.setattr(tf.config, "list_physical_devices", lambda kind: ["a GPU"])
        graph = tf.function(gradient, autograph=False).get_concrete_function(x).graph
        exact = [
            op.get_attr("T") == tf.float64 for op in graph.get_operations() if "MatMul" in op.type
        ]
    assert len(exact) > 2 and all(exact)
    np.testing.assert_allclose(ops.ravel(gradient(x)), 3 * X**2)
