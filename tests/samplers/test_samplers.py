import keras
import numpy as np
import pytest
from keras import ops

from cyclekeras.backend import as_seed, compiled, tfd
from cyclekeras.errors import InputError
from cyclekeras.layers import SylvesterFlow
from cyclekeras.samplers import Sampler, State, langevin_x, langevin_z, metropolis_x, run_chains

CHAINS = 6000
START = State(np.full((CHAINS, 1), -2, "float32"), np.full((CHAINS, 1), 3, "float32"))


# The conditionals of z ~ N(0, 1) and x = 1 + z + N(0, 1).
def decoder(z):
    return tfd.Independent(tfd.Normal(1 + z, 1.0), 1)


def encoder(x):
    return tfd.Independent(tfd.Normal((x - 1) / 2, 0.5**0.5), 1)


def run(sampler):
    chains = compiled(lambda *start: sampler.run(decoder, encoder, State(*start), 0))(*START)
    return type(chains)(*map(ops.convert_to_numpy, chains))


@pytest.mark.core
@pytest.mark.parametrize(
    "sampler",
    [
        Sampler("gibbs", 30),
        Sampler("langevin_x", 300, 0.04),
        Sampler("langevin_z", 300, 0.02),
        # At this step size, the unadjusted chain would have twice the variance.
        Sampler("metropolis_x", 40, 2.0),
    ],
    ids=lambda sampler: sampler.method,
)
def test_chains_reach_the_moments_of_the_joint(sampler):
    chains = run(sampler)
    np.testing.assert_allclose([chains.x.mean(), chains.z.mean()], [1, 0], atol=0.07)
    np.testing.assert_allclose([chains.x.var(), chains.z.var()], [2, 1], rtol=0.07)
    rejects = sampler.method == "metropolis_x"
    assert 0.5 < chains.accepted.mean() < 0.95 if rejects else chains.accepted.min() == 1
    np.testing.assert_allclose(chains.travel, np.abs(chains.x[:, 0] + 2), atol=1e-5)


@pytest.mark.parametrize(("method", "variance"), [("langevin_x", 1.0), ("langevin_z", 0.5)])
def test_a_step_size_of_zero_becomes_a_share_of_the_conditional_variance(method, variance):
    found = Sampler(method, 1, step_size=0).suited_step_size(decoder, encoder, START.z)
    assert float(found) == pytest.approx(0.08 * variance, rel=0.06)


def test_a_step_that_is_not_finite_is_rejected_for_its_chain_alone():
    def doubling(state, seed):
        return State(2 * state.x, state.z), True

    start = State(np.array([[1.0], [1e38]], "float32"), np.zeros((2, 1), "float32"))
    chains = run_chains(doubling, start, 4, 0)
    np.testing.assert_allclose(chains.x, [[16], [2e38]], rtol=1e-6)
    np.testing.assert_allclose(chains.not_finite, [0, 0.75])
    np.testing.assert_allclose(chains.accepted, [1, 0.25])


class Opaque:
    """Hides that a distribution is a flow, so that only its inverse and autodiff can be used."""

    def __init__(self, flow):
        self.sample, self.log_prob = flow.sample, flow.log_prob


@pytest.mark.parametrize("kernel", [langevin_x, langevin_z])
def test_the_shortcuts_for_flows_give_the_gradient_of_their_density(kernel):
    flow = SylvesterFlow(None, 1, steps=1)
    state = State(*np.random.default_rng(0).normal(size=(2, 5, 1)).astype("float32"))
    flow(state.x)

    def both(x, z):
        encoders = flow, lambda x: Opaque(flow(x))
        return [kernel(decoder, q, 0.5)(State(x, z), as_seed(0))[0] for q in encoders]

    np.testing.assert_allclose(*compiled(both, flow)(*state), atol=1e-3)


def test_metropolis_accepts_small_steps_with_a_flow():
    flow = SylvesterFlow(None, 1, steps=1)
    flow(START.x[:50])
    kernel = metropolis_x(decoder, flow, 1e-5)
    chains = compiled(lambda x, z: run_chains(kernel, State(x, z), 3, 0), flow)
    assert np.mean(chains(START.x[:50], START.z[:50]).accepted) > 0.95


def test_a_sampler_is_saved_as_its_four_settings():
    sampler = Sampler("gibbs", 3, 0.5, "noise")
    saved = keras.saving.serialize_keras_object(sampler)
    assert saved["config"] == {"method": "gibbs", "steps": 3, "step_size": 0.5, "start": "noise"}
    assert keras.saving.deserialize_keras_object(saved) == sampler


@pytest.mark.parametrize("settings", [{"method": "x"}, {"steps": -1}, {"start": "data"}])
def test_bad_settings_are_refused(settings):
    with pytest.raises(InputError):
        Sampler(**settings)
