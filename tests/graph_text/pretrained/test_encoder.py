"""The layer, on tiny untrained backbones."""

import keras
import numpy as np
import pytest
from keras import ops

from cyclekeras.backend import compiled, grad
from cyclekeras.errors import InputError
from cyclekeras.graph_text.pretrained.encoder import PretrainedEncoder
from cyclekeras.graph_text.pretrained.t5_encoder import T5EncoderBackbone

pytestmark = pytest.mark.core
IDS = np.array([[5, 6, 7, 8], [9, 4, 0, 0], [0, 0, 0, 0]], "int32")


def tiny(kind, **kwargs):
    from keras_hub import models

    if kind == "t5":
        return PretrainedEncoder(
            T5EncoderBackbone.of(models.T5Backbone(12, 2, 2, 8, 16)), None, 1, **kwargs
        )
    backbone = getattr(models, f"{kind}Backbone")(12, 2, 2, 8, 16, max_sequence_length=6)
    return PretrainedEncoder(backbone, 0, 2, **kwargs)


def states(encoder, ids=IDS, **kwargs):
    return np.array(encoder(encoder.embed(ids), ids != 0, **kwargs), "float32")


@pytest.fixture(scope="module", params=["Roberta", pytest.param("t5", marks=pytest.mark.slow)])
def encoder(request):
    return tiny(request.param, frozen=1)


def test_padding_is_zero_and_changes_nothing(encoder):
    assert not np.any(encoder.embed(np.zeros((2, 1, 3), "int32")))
    assert not states(encoder)[IDS == 0].any()
    np.testing.assert_allclose(states(encoder)[1:2, :2], states(encoder, IDS[1:2, :2]), atol=1e-5)


def test_a_text_may_be_longer_than_the_position_table(encoder):
    assert np.isfinite(states(encoder, np.tile(IDS[:1], 5))).all()


@pytest.mark.parametrize(
    ("xla", "varying"),
    [(False, True), *(pytest.param(True, v, marks=pytest.mark.slow) for v in (False, True))],
)
def test_states_and_gradients_are_the_same_when_compiled(encoder, xla, varying):
    def both(vectors, real):
        return encoder(vectors, real), grad(lambda x: encoder(x, real)[..., 0])(vectors)

    inputs = encoder.embed(IDS), ops.array(IDS != 0)
    found = compiled(both, encoder, jit_compile=xla, varying=varying)(*inputs)
    for ours, expected in zip(found, both(*inputs), strict=True):
        np.testing.assert_allclose(ops.convert_to_numpy(ours), expected, atol=1e-4, rtol=1e-4)


def test_a_saved_file_keeps_the_states_and_what_is_frozen(encoder, tmp_path):
    inputs = keras.Input((4, 8)), keras.Input((4,), dtype="bool")
    keras.Model(inputs, encoder(*inputs)).save(tmp_path / "encoder.keras")
    loaded = keras.saving.load_model(tmp_path / "encoder.keras").layers[-1]
    np.testing.assert_array_equal(states(loaded), states(encoder))
    paths = [[v.path for v in layer.trainable_variables] for layer in (encoder, loaded)]
    assert len(paths[0]) == len(paths[1]) > 0
    assert all("layer_1" in path or "output_layer_norm" in path for path in paths[1])
    assert not any("decoder" in v.path for v in loaded.variables)


def test_only_the_layers_in_use_are_run_and_trained():
    encoder = tiny("Bert", depth=1)
    encoder.trainable = False
    assert not encoder.trainable_variables
    encoder.trainable = True
    trained = {v.path.split("/")[0] for v in encoder.trainable_variables}
    assert trained == {"embeddings_layer_norm", "transformer_layer_0"}
    whole = PretrainedEncoder(encoder.backbone, 0, 2)
    np.testing.assert_array_equal(states(whole, depth=1), states(encoder))
    assert not np.allclose(states(whole), states(encoder))
    with pytest.raises(InputError, match="cannot use 3 of 2 layers"):
        PretrainedEncoder(encoder.backbone, 0, 2, depth=3)


def test_it_follows_the_dtype_policy(encoder):
    special = encoder.start_id, encoder.end_id
    half = PretrainedEncoder(encoder.backbone, *special, frozen=1, dtype="mixed_bfloat16")
    found = half(half.embed(IDS), IDS != 0)
    assert keras.backend.standardize_dtype(found.dtype) == "bfloat16"
    np.testing.assert_allclose(ops.cast(found, "float32"), states(encoder), atol=0.1)
