"""The signatures of `GraphText`: strings in, strings out."""

from typing import Any

import tensorflow as tf
from keras import KerasTensor

from cyclekeras.backend import Tensor
from cyclekeras.graph_text import corpus
from cyclekeras.graph_text.export.bucketing import in_buckets, used_columns, widened
from cyclekeras.graph_text.export.string_ops import TFStringOps
from cyclekeras.graph_text.preprocessing.bucketing import CHARACTERS_PER_NODE, CHUNK_ROWS
from cyclekeras.serving.endpoint import Endpoint


def endpoints(model: Any) -> dict[str, Endpoint]:
    str_ops = TFStringOps()
    preprocessor = model.preprocessor_on(str_ops)
    preprocessor.gazetteer  # noqa: B018 - its tables have to be made outside the graph
    tag = None if model.tagger is None else model.tag

    # A function of its own, so that both signatures share its trace.
    @tf.function(autograph=False)
    def write(triples: Tensor, noise: Tensor) -> Tensor:
        columns = used_columns(triples[..., 0])

        def answer(rows: Tensor) -> Tensor:
            some = tf.gather(triples, rows)[:, : tf.reduce_max(tf.gather(columns, rows))]
            graph, nodes = preprocessor.encode_graphs(widened(some))
            return preprocessor.decode_texts(model.write(graph, noise)[:, :1], nodes)

        return widened(in_buckets(answer, 2 * columns, model.written_together))[:, 0]

    def read(text: Tensor, entities: Tensor) -> Tensor:
        def answer(rows: Tensor) -> Tensor:
            some = tf.gather(text, rows), widened(tf.gather(entities, rows))
            features, names = preprocessor.encode_texts(*some, tag)
            triples = tf.stack(preprocessor.decode_triples(model.read(features), names), axis=-1)
            return tf.reshape(triples, (tf.size(rows), -1))

        sizes = used_columns(entities) + _lengths(text) // CHARACTERS_PER_NODE
        parts = widened(in_buckets(answer, sizes, CHUNK_ROWS), 3)
        return tf.reshape(parts, (tf.size(text), tf.shape(parts)[1] // 3, 3))

    def vary(triples: Tensor, variation: Tensor, seed: Tensor) -> dict[str, Tensor]:
        given = triples != ""
        stated = tf.reduce_all(given, axis=-1)
        whole = tf.reduce_all(stated == tf.reduce_any(given, axis=-1))
        checks = [
            tf.Assert(whole, ["a triple has an empty part"]),
            _at_most(tf.shape(triples)[1], corpus.MAX_TRIPLES, "triples in a graph"),
            _at_most(_longest(triples), corpus.MAX_NAME_CHARACTERS, "characters in a name"),
        ]
        with tf.control_dependencies(checks):
            text = write(triples, model.noise(variation, seed))
        return {"text": tf.where(tf.reduce_any(stated, 1), text, "")}

    def extract(text: Tensor, entities: Tensor) -> dict[str, Tensor]:
        checks = [
            _at_most(_longest(text), corpus.MAX_TEXT_CHARACTERS, "characters in a text"),
            _at_most(tf.shape(entities)[1], corpus.MAX_ENTITIES, "entities in a text"),
            _at_most(_longest(entities), corpus.MAX_NAME_CHARACTERS, "characters in a name"),
        ]
        with tf.control_dependencies(checks):
            return {"triples": read(text, entities)}

    triples, number = KerasTensor((None, None, 3), "string"), KerasTensor((), "int32")
    texts, entities = KerasTensor((None,), "string"), KerasTensor((None, None), "string")
    graph = {"triples": [[["Alpha", model.vocabulary.relations[0], "Beta"]]]}
    text = {"text": ["Alpha and Beta."] * 2, "entities": [["Alpha", "Beta"], ["", ""]]}
    return {
        "verbalize": Endpoint(lambda triples: vary(triples, 0, 0), {"triples": triples}, graph),
        "vary": Endpoint(vary, {"triples": triples, "variation": number, "seed": number}, graph),
        "extract": Endpoint(
            extract, {"text": texts, "entities": entities}, text, resources=str_ops.tables
        ),
    }


def _lengths(strings: Tensor) -> Tensor:
    return tf.strings.length(strings, "UTF8_CHAR")


def _longest(strings: Tensor) -> Tensor:
    return tf.reduce_max(_lengths(strings))


def _at_most(count: Tensor, limit: int, what: str) -> tf.Operation:
    return tf.Assert(count <= limit, [f"the limit is {limit} {what}, but the request has", count])
