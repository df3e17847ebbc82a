"""The signatures of `GraphText`: strings in, strings out."""

from pathlib import Path

import tensorflow as tf
from keras import KerasTensor

from cyclekeras.backend import Tensor
from cyclekeras.data import corpus
from cyclekeras.models.graph_text import GraphText
from cyclekeras.serving.kit import GraphKit
from cyclekeras.serving.saved_model import write_endpoints
from cyclekeras.training.export import Endpoint, write_saved_model


@write_saved_model.register
def _write_graph_text(model: GraphText, path: Path) -> None:
    kit = GraphKit()
    codec = model.codec_on(kit)
    tag = None if model.tagger is None else model.tag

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
            graph, nodes = codec.encode_graphs(_at_least_one_column(triples))
        tokens = model.write(graph, model.noise(variation, seed))[:, :1]
        return {
            "text": tf.where(tf.reduce_any(stated, 1), codec.decode_texts(tokens, nodes)[:, 0], "")
        }

    def extract(text: Tensor, entities: Tensor) -> dict[str, Tensor]:
        checks = [
            _at_most(_longest(text), corpus.MAX_TEXT_CHARACTERS, "characters in a text"),
            _at_most(tf.shape(entities)[1], corpus.MAX_ENTITIES, "entities in a text"),
            _at_most(_longest(entities), corpus.MAX_NAME_CHARACTERS, "characters in a name"),
        ]
        with tf.control_dependencies(checks):
            features, names = codec.encode_texts(text, _at_least_one_column(entities), tag)
        graph = model.read(features)
        return {"triples": tf.stack(codec.decode_triples(graph, names), axis=-1)}

    triples, number = KerasTensor((None, None, 3), "string"), KerasTensor((), "int32")
    texts, entities = KerasTensor((None,), "string"), KerasTensor((None, None), "string")
    graph = {"triples": [[["Alpha", model.vocabulary.relations[0], "Beta"]]]}
    text = {"text": ["Alpha and Beta."] * 2, "entities": [["Alpha", "Beta"], ["", ""]]}
    endpoints = {
        "verbalize": Endpoint(lambda triples: vary(triples, 0, 0), {"triples": triples}, graph),
        "vary": Endpoint(vary, {"triples": triples, "variation": number, "seed": number}, graph),
        "extract": Endpoint(extract, {"text": texts, "entities": entities}, text),
    }
    write_endpoints(model, endpoints, path, kit.tables)


def _longest(strings: Tensor) -> Tensor:
    return tf.reduce_max(tf.strings.length(strings, "UTF8_CHAR"))


def _at_most(count: Tensor, limit: int, what: str) -> tf.Operation:
    return tf.Assert(count <= limit, [f"the limit is {limit} {what}, but the request has", count])


def _at_least_one_column(strings: Tensor) -> Tensor:
    missing = tf.maximum(1 - tf.shape(strings)[1], 0)
    padding = [[0, missing if axis == 1 else 0] for axis in range(strings.shape.rank)]
    return tf.ensure_shape(tf.pad(strings, padding, constant_values=""), strings.shape)
