"""`fit` takes what people have: DataFrames, dicts and `tf.data` of strings."""

import json

import keras
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import cyclekeras as ck
from cyclekeras.errors import InputError
from cyclekeras.graph_text.corpus import Text
from cyclekeras.graph_text.inputs import Collections, as_graphs, as_texts
from cyclekeras.io.frames import by_name
from cyclekeras.layers import Categorical, Gaussian
from tests.contract.cases import SIZES, X

FRAME = pd.DataFrame({"width": X[:, 0], "height": 10 + X[:, 1]}, index=range(100, 116))
ROWS, TURNED = FRAME.to_numpy(), FRAME[["height", "width"]].assign(note="other")
TEXTS, GRAPHS = ck.data.unpair(ck.data.toy_corpus(6))


@pytest.fixture
def tf():
    return pytest.importorskip("tensorflow")


def fitted(make, *data, eager=True):
    keras.utils.set_random_seed(0)
    model = make()
    model.compile(keras.optimizers.Adam(0.05), run_eagerly=eager)
    model.fit(*data, verbose=0, **{"shuffle": False} if isinstance(model, ck.models.VAE) else {})
    return model


def vae(**options):
    return ck.models.VAE(Gaussian(units=2), Gaussian(units=2), components=1, seed=0, **options)


def cycle():
    parts = Categorical(units=2), Gaussian(units=2), Gaussian(units=1)
    return ck.models.CycleCVAE(*parts, class_names=["oak", "elm"], seed=0)


@given(st.permutations(["a", "b", "c", "extra"]))
def test_columns_go_by_name_in_any_order(order):
    frame = pd.DataFrame({name: [len(name) + ord(name[0])] for name in order})
    assert (
        by_name(frame, ["c", "a"]).tolist()
        == by_name(dict(frame), ["c", "a"]).tolist()
        == [[100, 98]]
    )


@pytest.mark.core
def test_a_latent_model_takes_frames_and_gives_them_back(tmp_path):
    fitted(vae, FRAME).save(tmp_path / "model.keras")
    model, plain = keras.saving.load_model(tmp_path / "model.keras"), fitted(vae, ROWS)
    codes = model.encode(TURNED)
    expected = pd.DataFrame(plain.encode(ROWS), FRAME.index, ["z1", "z2"])
    pd.testing.assert_frame_equal(codes, expected)
    np.testing.assert_allclose(model.predict(TURNED, verbose=0), expected, atol=1e-6)
    assert model.evaluate(TURNED, verbose=0) == pytest.approx(plain.evaluate(ROWS, verbose=0))
    back = pd.DataFrame(plain.decode(expected.to_numpy()), FRAME.index, FRAME.columns)
    pd.testing.assert_frame_equal(model.decode(codes[["z2", "z1"]]), back)
    samples = pd.DataFrame(plain.sample(3, seed=0), columns=FRAME.columns)
    pd.testing.assert_frame_equal(model.sample(3, seed=0), samples)
    for frame, cause in (
        (FRAME[["width"]], "no column is called 'height'"),
        (FRAME.astype(str), "'width' does not"),
    ):
        with pytest.raises(InputError, match=cause):
            model.encode(frame)


def test_a_preset_keeps_the_names_of_a_frame():
    model = ck.models.LatentPreset(flow_steps=0).build("vae", FRAME)
    np.testing.assert_array_equal(model.encode(TURNED), model.encode(ROWS))


def test_cycle_cvae_takes_frames_and_class_names():
    names = pd.Series(["oak", "elm", "elm"])
    model, plain = fitted(cycle, FRAME, names), fitted(cycle, ROWS, np.array([0, 1, 1]))
    y, z = model.infer(TURNED), model.encode(TURNED)
    assert y["y"].tolist() == [["oak", "elm"][index] for index in plain.infer(ROWS)]
    expected = plain.decode(plain.infer(ROWS), plain.encode(ROWS))
    pd.testing.assert_frame_equal(
        model.decode(y, z), pd.DataFrame(expected, FRAME.index, FRAME.columns)
    )
    drawn = model.sample(names, 2, seed=0)
    assert (list(drawn.index), list(drawn)) == ([0, 0, 1, 1, 2, 2], ["width", "height"])
    np.testing.assert_array_equal(drawn, plain.sample([0, 1, 1], 2, seed=0).reshape(-1, 2))


def test_dict_batches_train_as_arrays_do(tf):
    def batches(data):
        return tf.data.Dataset.from_tensor_slices(data).batch(32)

    labels = np.arange(16) % 2
    plain = fitted(lambda: vae(classes=2), ROWS, labels)
    for data in {"image": ROWS, "label": labels}, dict(FRAME) | {"label": labels}:
        model = fitted(lambda: vae(classes=2), batches(data), eager="image" in data)
        np.testing.assert_allclose(model.encode(ROWS), plain.encode(ROWS), atol=1e-4)
    assert model.sample(1, given=[1, 0])["label"].tolist() == [1, 0]
    np.testing.assert_allclose(model.encode(TURNED), plain.encode(ROWS), atol=1e-4)
    plain = fitted(cycle, batches((ROWS, labels)))
    for data in {"x": ROWS, "y": labels}, (dict(FRAME), labels):
        model = fitted(cycle, batches(data))
        np.testing.assert_allclose(model.predict(batches(data), verbose=0), plain(ROWS), atol=1e-5)
    with pytest.raises(InputError, match="not strings"):
        fitted(vae, batches(["1,2"]))


def test_texts_and_graphs_come_in_any_container(tf, tmp_path):
    slices, lines = tf.data.Dataset.from_tensor_slices, [text.text for text in TEXTS]
    (tmp_path / "texts.txt").write_text("\n".join(lines))
    (tmp_path / "graphs.jsonl").write_text("\n".join(json.dumps({"triples": g}) for g in GRAPHS))
    raw, json_lines = (tf.data.TextLineDataset(tmp_path / n) for n in ("texts.txt", "graphs.jsonl"))
    for texts in raw, raw.batch(5), np.array(lines), pd.Series(lines), {"text": lines}, iter(lines):
        assert as_texts(texts) == [*map(Text, lines)]
    listed = {"text": lines, "entities": tf.ragged.constant([text.entities for text in TEXTS])}
    frame = pd.DataFrame(TEXTS)
    padded = slices(listed | {"entities": listed["entities"].to_tensor()}).batch(5)
    for texts in slices(listed), slices(listed).ragged_batch(5), padded, frame, list(padded):
        assert as_texts(texts) == TEXTS
    ragged = tf.ragged.constant(GRAPHS, ragged_rank=1)
    dense = slices({"triples": ragged.to_tensor()})
    for graphs in json_lines, json_lines.batch(4), slices(ragged), dense, dense.batch(4):
        assert as_graphs(graphs) == GRAPHS
    table = [(number, *triple) for number, graph in enumerate(GRAPHS) for triple in graph]
    assert (
        as_graphs(pd.DataFrame(table, columns=["graph", "subject", "predicate", "object"]))
        == GRAPHS
    )
    both = tf.data.Dataset.zip(raw, dense).batch(2), slices({"text": lines[:6], "triples": ragged})
    for data in (*both, pd.DataFrame({"text": lines[:6], "triples": GRAPHS})):
        texts, graphs, pairs = Collections.of(data).sides
        assert (as_texts(texts), as_graphs(graphs), pairs) == ([*map(Text, lines[:6])], GRAPHS, ())
    with pytest.raises(InputError, match="repeat"):
        as_texts(raw.repeat())


def test_graph_text_trains_on_a_pipeline_of_raw_strings(tf):
    texts = tf.data.Dataset.from_tensor_slices([text.text for text in TEXTS]).batch(4)
    graphs = tf.data.Dataset.from_tensor_slices([json.dumps({"triples": g}) for g in GRAPHS])
    model = ck.models.GraphTextPreset(**SIZES).build(texts, graphs)
    model.compile("adam", run_eagerly=True)
    assert np.isfinite(model.fit(texts, graphs, verbose=0).history["loss"]).all()
    assert model.steps_taken == 1
