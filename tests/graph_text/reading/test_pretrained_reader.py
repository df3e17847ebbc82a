"""The default reader, on real weights."""

import keras
import numpy as np
import pytest

import cyclekeras as ck

tf = pytest.importorskip("tensorflow")
TEXTS, GRAPHS = ck.data.unpair(ck.data.toy_corpus(40))


def test_it_trains_saves_and_is_served_with_a_new_relation(tmp_path):
    preset = ck.models.GraphTextPreset(8, 1, latent=0, reader_layers=2)
    model = preset.build([text.text for text in TEXTS], GRAPHS)
    encoder = model.classifier.encoder
    before = encoder.get_weights()
    model.fit(TEXTS, GRAPHS, 4, steps_per_epoch=3, verbose=0)
    moved = [
        np.abs(new - old).max() for new, old in zip(encoder.get_weights(), before, strict=True)
    ]
    assert [step > 0 for step in moved] == [weight.trainable for weight in encoder.weights]
    assert max(moved) < 4 * preset.reader_rate

    # Before any training, the meaning of a name already ranks the relations.
    text = {"text": "Żaneta Nowak married Ōe Kenzō.", "entities": ["Żaneta Nowak", "Ōe Kenzō"]}
    schema = ["altitude", "marriedTo", "engine"]
    [facts] = model.facts([text], schema, threshold=0)
    assert facts[0].triple.relation == "marriedTo"
    model.save(tmp_path / "model.keras")
    loaded = keras.saving.load_model(tmp_path / "model.keras", compile=False)
    assert loaded.facts([text], schema, threshold=0) == [facts]

    serve = model.endpoints()["extract_by_schema"].function
    served = serve(*map(tf.constant, ([text["text"]], [text["entities"]], schema, 0.0)))
    assert [part.decode() for part in served["triples"].numpy()[0, 0]] == [*facts[0].triple]
    assert float(served["confidence"][0, 0]) == pytest.approx(facts[0].confidence, rel=1e-4)
