from operator import attrgetter

import keras
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from keras import ops
from scipy import optimize

from cyclekeras.backend import as_seed, compiled, tfd, vjp
from cyclekeras.cygen.flow.layer import SylvesterFlow
from cyclekeras.cygen.objectives.compatibility import FORMS, compatibility, compatibility_loss

needs_float64 = pytest.mark.skipif(keras.backend.backend() == "jax", reason="JAX is in float32")


def linear(matrix, scale):
    matrix = np.asarray(matrix, "float32")
    return lambda given: tfd.Independent(tfd.Normal(ops.matmul(given, matrix), scale), 1)


def numpy(tensor):
    return ops.convert_to_numpy(tensor)


@settings(max_examples=6)
@given(st.integers(1, 3), st.integers(1, 3), st.integers(0, 99))
def test_exact_form_matches_the_gaussian_closed_form(x_size, z_size, seed):
    random = np.random.default_rng(seed)
    f, g = random.normal(size=(z_size, x_size)), random.normal(size=(x_size, z_size))
    x = random.normal(size=(3, x_size)).astype("float32")
    found = compatibility_loss(linear(f, 0.5), linear(g, 2.0), x, as_seed(seed), "exact")
    np.testing.assert_allclose(numpy(found), np.sum((f.T / 0.25 - g / 4) ** 2), rtol=1e-4)


@pytest.mark.core
@pytest.mark.parametrize("form", [form for form in FORMS if form != "rectangle"])
def test_estimates_are_unbiased_and_vanish_for_a_compatible_pair(form):
    f, g = np.random.default_rng(0).normal(size=(2, 3)), np.arange(6.0).reshape(3, 2)
    x = np.zeros((20_000, 3), "float32")
    found = numpy(compatibility_loss(linear(f, 1.0), linear(g, 2.0), x, as_seed(0), form))
    expected = np.sum((f.T - g / 4) ** 2) * (4 if form == "base_noise" else 1)
    np.testing.assert_allclose(found.mean(), expected, rtol=0.03)
    none = compatibility_loss(linear(f, 1.0), linear(4 * f.T, 2.0), x, as_seed(0), form)
    np.testing.assert_allclose(numpy(none), 0, atol=1e-9)


@pytest.mark.core
def test_the_rectangle_matches_its_closed_form_and_vanishes_for_a_compatible_pair():
    # For N(az, 1) and N(bx, 1) the mixed difference is (a - b) (x - x') (z - z').
    a, b, x = 0.9, 0.4, np.zeros((50_000, 1), "float32")
    z, step, other_step = np.random.default_rng(0).normal(size=(3, 10**6))
    other_x = a * z + step
    gap = (a - b) * other_x * (b * other_x + other_step - z)
    found, none = (
        numpy(compatibility_loss(linear([[a]], 1.0), linear([[slope]], 1.0), x, 0, "rectangle"))
        for slope in (b, a)
    )
    assert found.mean() == pytest.approx(np.mean(2 * np.sqrt(1 + gap**2) - 2), rel=0.03)
    np.testing.assert_allclose(none, 0, atol=1e-5)


class FlowPair:
    """A flow encoder and a tanh decoder in float64, and the same again in plain NumPy."""

    def __init__(self, x_size, z_size, steps):
        self.size, self.steps = z_size, steps
        self.layer = SylvesterFlow(units=z_size, steps=steps, reflections=2)
        random = np.random.default_rng(z_size)
        width = z_size * self.layer.parameters_per_value
        self.weights = 0.4 * random.normal(size=(x_size, width + z_size))
        self.x = random.normal(size=(1, x_size))

    def result(self, weights, form):
        def encoder(x):
            return self.layer.distribution(ops.matmul(ops.tanh(x), weights[:, self.size :]))

        def decoder(z):
            mean = ops.tanh(ops.matmul(z, ops.transpose(weights[:, : self.size])))
            return tfd.Independent(tfd.Normal(mean, np.float64(0.7)), 1)

        return compatibility(decoder, encoder, self.x, as_seed(0), form)

    def push(self, weights, x, noise):
        """z and its Jacobian, with every matrix written out."""
        d, k = self.size, self.steps
        ends = np.cumsum([d, d, k * d * d, k * d, k * d, k * d])
        mean, scale, *blocks = np.split(np.tanh(x) @ weights[:, d:], ends)
        scale = np.logaddexp(0, scale) + 1e-5
        z, jacobian = mean + scale * noise, np.diag(scale)
        for full, first, second, bias, normals in zip(
            *(block.reshape(k, d, -1) for block in blocks), strict=True
        ):
            full = full * min(1, np.sqrt(2 / d))
            r1 = np.triu(full, 1) + np.diag(0.99 * np.tanh(first[:, 0]))
            r2 = np.triu(full.T, 1) + np.diag(np.tanh(second[:, 0] + 1))
            q = np.eye(d)
            for index, normal in enumerate(normals.T):
                normal = normal + np.eye(d)[index % d]
                q = q - 2 * np.outer(normal, normal @ q) / (normal @ normal)
            hidden = np.tanh(r2 @ q.T @ z + bias[:, 0])
            z = z + q @ r1 @ hidden
            jacobian = jacobian + q @ r1 @ np.diag(1 - hidden**2) @ r2 @ q.T @ jacobian
        return z, jacobian

    def invert(self, weights, x, z, guess):
        def miss(noise):
            moved, jacobian = self.push(weights, x, noise)
            return moved - z, jacobian

        return optimize.root(miss, guess, jac=True, tol=1e-14).x

    def noise_of(self, z):
        return self.invert(self.weights, self.x[0], numpy(z)[0], np.zeros(self.size))

    def log_ratio(self, weights, x, z, guess):
        """Up to a constant."""
        noise = self.invert(weights, x, z, guess)
        log_q = -noise @ noise / 2 - np.linalg.slogdet(self.push(weights, x, noise)[1])[1]
        return -np.sum((x - np.tanh(weights[:, : self.size] @ z)) ** 2) / (2 * 0.7**2) - log_q

    def hessian(self, weights, noise, h=2e-4):
        """The mixed derivative by central differences, and the flow's Jacobian."""
        x, (z, jacobian) = self.x[0], self.push(weights, self.x[0], noise)

        def entry(dx, dz):
            corners = [(a, b) for a in (1, -1) for b in (1, -1)]
            ratios = [
                a * b * self.log_ratio(weights, x + a * dx, z + b * dz, noise) for a, b in corners
            ]
            return sum(ratios) / (4 * h * h)

        rows = [[entry(dx, dz) for dz in h * np.eye(len(z))] for dx in h * np.eye(len(x))]
        return np.array(rows), jacobian


@needs_float64
@pytest.mark.parametrize(("x_size", "z_size", "steps"), [(2, 2, 2), (3, 2, 5), (2, 4, 2)])
def test_flow_loss_and_gradient_match_a_brute_force_hessian(x_size, z_size, steps):
    pair = FlowPair(x_size, z_size, steps)
    weights = ops.convert_to_tensor(pair.weights)
    (loss, z), pull_back = vjp(lambda w: attrgetter("loss", "z")(pair.result(w, "exact")), weights)
    noise = pair.noise_of(z)
    np.testing.assert_allclose(loss, np.sum(pair.hessian(pair.weights, noise)[0] ** 2), rtol=1e-4)

    nudge = 1e-3 * np.random.default_rng(1).normal(size=pair.weights.shape)
    above, below = (np.sum(pair.hessian(pair.weights + s * nudge, noise)[0] ** 2) for s in (1, -1))
    slope = np.sum(numpy(pull_back((ops.ones_like(loss), ops.zeros_like(z)))[0]) * nudge)
    np.testing.assert_allclose(slope, (above - below) / 2, rtol=5e-3)


@needs_float64
@pytest.mark.parametrize("form", ["probe_x", "probe_z", "base_noise"])
def test_flow_estimates_are_the_hessian_times_some_signs(form):
    pair = FlowPair(2, 2, 2)
    found = pair.result(pair.weights, form)
    hessian, jacobian = pair.hessian(pair.weights, pair.noise_of(found.z))
    matrix = {"probe_x": hessian.T, "probe_z": hessian, "base_noise": (hessian @ jacobian).T}[form]
    possible = np.sum((matrix @ [[1, 1], [1, -1]]) ** 2, axis=0)
    assert np.isclose(possible, numpy(found.loss), rtol=1e-4).any()


def test_a_looped_flow_compiles_to_what_it_computes_eagerly():
    encoder = SylvesterFlow(keras.layers.Dense(4, "tanh"), 2, steps=5)
    x = np.random.default_rng(0).normal(size=(4, 2)).astype("float32")
    encoder(x)

    def loss(x):
        return compatibility_loss(linear(np.eye(2), 1.0), encoder, x, as_seed(0), "base_noise")

    np.testing.assert_allclose(compiled(loss, encoder)(x), loss(x), rtol=1e-3)


def test_an_unknown_form_is_refused():
    with pytest.raises(ValueError, match="base_noise"):
        compatibility_loss(linear([[1]], 1.0), linear([[1]], 1.0), np.ones((1, 1)), 0, "fast")
