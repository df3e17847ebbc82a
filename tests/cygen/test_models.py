import keras
import numpy as np
import pytest
from keras import ops

import cyclekeras as ck
from cyclekeras.backend import as_pipeline, as_seed
from cyclekeras.cygen.mixture import LatentMixture
from cyclekeras.cygen.preset import MODELS, LatentPreset
from cyclekeras.cygen.scores.evaluation import diagnose
from cyclekeras.cygen.scores.two_sample import mode_shares, nearest_neighbour_accuracy
from cyclekeras.datasets.toys import eight_gaussians
from cyclekeras.errors import InputError
from cyclekeras.io.arrays import Array
from cyclekeras.samplers import Sampler

X, MODES = eight_gaussians(4000)
SMALL = {"flow_steps": 0, "draws": 2, "encoder_hidden": (8,), "decoder_hidden": (8,)}


def small(kind, **settings):
    preset = LatentPreset(**SMALL | {"components": 4, "sampler_steps": 2} | settings)
    return preset.build(kind, Array(X, labels=MODES))


@pytest.fixture(scope="module")
def trained():
    """CyGen with a flow, on eight modes of which one is four times as common as the others."""
    more, modes = eight_gaussians(16_000, seed=1)
    x = np.concatenate([X, more[modes == 0][:1500]])
    model = LatentPreset(flow_steps=1, pretraining=0.75, components=16).build("cygen", Array(x))
    return model, model.fit(x, batch_size=125, epochs=20, verbose=0).history, x


def test_one_fit_pretrains_and_then_drops_the_prior(trained):
    history = trained[1]
    assert min(history["kl"][:15]) > 0 == max(history["compatibility"][:14])
    assert min(history["compatibility"][16:]) > 0 == max(history["kl"][16:])


def test_samples_are_new_and_give_each_mode_its_share(trained):
    model, _, x = trained
    samples = model.sample(len(x), seed=0)
    shares = list(mode_shares(samples, X, MODES).values())
    np.testing.assert_allclose(shares, np.array([4] + [1] * 7) / 11, rtol=0.2)
    others = samples[np.linalg.norm(samples - [2.83, 0], axis=1) > 1.2][:3000]
    assert 0.47 < nearest_neighbour_accuracy(others, X[MODES != 0][:3000]) < 0.58
    np.testing.assert_array_equal(samples, model.sample(len(x), seed=0))
    assert np.abs(model.decode(model.encode(X)) - X).mean() < 0.1


def test_training_narrows_the_gap_between_the_conditionals(trained):
    report, untrained = (diagnose(model, Array(X)) for model in (trained[0], small("cygen")))
    assert (
        report["compatibility"]["relative_gap"] < 0.6 * untrained["compatibility"]["relative_gap"]
    )
    assert report["active_dimensions"] == 2


def test_every_model_reloads_in_a_new_process(trained, tmp_path, new_process):
    models = {kind: small(kind, sampler="gibbs") for kind in MODELS} | {"flow": trained[0]}
    sampler = Sampler("gibbs", 0)
    for name, model in models.items():
        if name != "flow":
            model.fit_mixture(X[:100])
        model.save(tmp_path / f"{name}.keras")
        np.save(tmp_path / f"{name}.npy", model.sample(5, seed=1, sampler=sampler))
    code = """
import pathlib, sys, keras, numpy as np, cyclekeras as ck
for path in sorted(pathlib.Path(sys.argv[1]).glob("*.keras")):
    model = keras.saving.load_model(path)
    samples = model.sample(5, seed=1, sampler=ck.samplers.Sampler("gibbs", 0))
    np.testing.assert_allclose(samples, np.load(path.with_suffix(".npy")), atol=1e-5)
    print(type(model).__name__, model.sampler.steps, int(model.optimizer.iterations))
"""
    lines = new_process(code, tmp_path).splitlines()
    assert lines == [
        "BiGAN 2 0",
        "CyGen 2 0",
        "DAE 2 0",
        "CyGen 100 880",
        "GibbsNet 2 0",
        "VAE 2 0",
    ]


def test_the_dae_collapses_its_encoder_where_the_vae_does_not():
    widths = {}
    for kind in ("dae", "vae"):
        model = small(kind, pretraining=0.0, learning_rate=0.02, decoder_scale=0.3)
        model.fit(X[:1000], batch_size=50, epochs=20, verbose=0)
        codes = model.encode(X)
        widths[kind] = np.std(model.encode(X, seed=0) - codes) / codes.std()
    assert widths["dae"] < widths["vae"] / 5


@pytest.mark.parametrize("kind", ["bigan", pytest.param("gibbsnet", marks=pytest.mark.core)])
def test_each_adversary_learns_from_its_own_loss_alone(kind):
    for silent, moving in [
        ("generator", {"discriminator"}),
        ("discriminator", {"encoder", "decoder"}),
    ]:
        model = small(kind)
        model.term_weights = lambda progress, silent=silent: {silent: 0.0}
        before = {name: part.get_weights()[0] for name, part in model.parts.items()}
        model.train_on_batch(X[:16].astype("float32"))
        after = {name: part.get_weights()[0] for name, part in model.parts.items()}
        assert {name for name in before if (before[name] != after[name]).any()} == moving


def test_the_generator_learns_to_fool_a_fixed_discriminator():
    model = small("bigan")
    model.rates["discriminator"] = 0.0
    history = model.fit(X[:320], epochs=3, verbose=0).history
    assert history["generator"][-1] < history["generator"][0]
    assert history["discriminator"][-1] > history["discriminator"][0]


@pytest.mark.core
def test_own_networks_train_from_a_pipeline_with_labels_and_validation():
    model = ck.models.CyGen(
        ck.layers.Gaussian(keras.layers.Dense(8, "tanh"), 2),
        ck.layers.Gaussian(keras.layers.Dense(8, "tanh"), 2, scale=0.1),
        classes=8,
        pretraining=0,
        draws=2,
    )
    model.compile(optimizer="adam", jit_compile=True)
    batches = [(X[i : i + 50].astype("float32"), MODES[i : i + 50]) for i in range(0, 200, 50)]
    pipeline = as_pipeline(iter(batches * 3))
    history = model.fit(
        pipeline, steps_per_epoch=4, validation_data=(X[:50], MODES[:50]), verbose=0
    ).history
    assert history["val_compatibility"][0] > 0
    model.fit_mixture(batches)
    assert model.sample(3, seed=0, given=[1, 7], sampler=Sampler()).shape == (2, 3, 2)
    np.testing.assert_allclose(model.predict(X[:4], verbose=0), model.encode(X[:4]), atol=1e-5)


def test_the_mixture_keeps_no_single_row():
    z = np.random.default_rng(0).normal(size=(500, 2))
    z[0] = 1000
    mixture = LatentMixture(2, components=64)
    ids = np.tile(np.arange(500), 10)
    mixture.fit(z[ids], np.zeros(5000, int), ids, np.array([500]))
    assert np.abs(mixture.means.numpy()).max() < 5
    draws = ops.convert_to_numpy(mixture.sample(np.zeros(5000, "int32"), as_seed(0)))
    np.testing.assert_allclose(np.cov(draws.T), np.cov(z[1:].T), atol=0.08)


def test_bad_calls_name_their_cause():
    model = small("vae")
    with pytest.raises(InputError, match="row 2, column 1 is nan"):
        model.fit(np.array([[0, 0], [np.nan, 0]]))
    with pytest.raises(InputError, match=r"shape \(3,\)"):
        model.encode(np.zeros((2, 3)))
    with pytest.warns(UserWarning, match="fit_mixture"), pytest.raises(InputError, match="classes"):
        model.sample(1, given=[0])


@pytest.mark.parametrize("shape", [(28, 28, 1), (32, 32, 3)])
def test_the_papers_networks_fit_their_images(shape):
    images = np.zeros((2, *shape), "float32")
    settings = vars(LatentPreset.for_data("vae", images, "paper")) | {"latent": 4}
    model = LatentPreset(**settings).build("vae", Array(images))
    assert model.decode(model.encode(images)).shape == images.shape


def test_the_mixture_follows_the_sample_weights_of_a_pipeline():
    model = small("vae", components=1)
    x = np.concatenate([X[:800] + 10, X])  # An untrained encoder tells only distant rows apart.
    model.fit_mixture([(x, np.zeros(len(x)), 1.0 * (np.arange(len(x)) < 800))])
    codes = model.encode(x[:800], seed=0)
    np.testing.assert_allclose(model.mixture.means.numpy()[0, 0], codes.mean(axis=0), atol=0.15)
    assert np.abs(codes.mean(axis=0) - model.encode(x).mean(axis=0)).max() > 0.3
