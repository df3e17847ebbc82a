"""Writing and reading in a graph, on strings padded with "". Each row gets its own error."""

from typing import Any

import tensorflow as tf

from cyclekeras.backend import Tensor
from cyclekeras.graph_text.corpus import (
    MAX_ENTITIES,
    MAX_NAME_CHARACTERS,
    MAX_TEXT_CHARACTERS,
    MAX_TRIPLES,
)
from cyclekeras.graph_text.export.bucketing import in_buckets, used_columns, widened
from cyclekeras.graph_text.extraction.schema import own_relations
from cyclekeras.graph_text.preprocessing.bucketing import CHARACTERS_PER_NODE, CHUNK_ROWS
from cyclekeras.graph_text.preprocessing.preprocessor import Preprocessor
from cyclekeras.serving.request_checks import blanked, first_failures
from cyclekeras.serving.unicode_forms import compose

SPACE = r"[\t-\r\x1c-\x1f\x85\p{Z}]"
"""What `str.strip` removes."""

_CANNOT_SEARCH = (
    "list the text's entities: the model has no tagger, and was exported without include_names"
)


def write_texts(
    model: Any, preprocessor: Preprocessor, triples: Tensor, noise: Tensor
) -> dict[str, Tensor]:
    """The `text` of each graph of (graphs, triples, 3), at its row of `noise`."""
    triples = _tidied(triples)
    given = triples != ""
    errors = first_failures(
        {"a triple has an empty part": tf.reduce_all(given, -1) == tf.reduce_any(given, -1)}
        | _at_most(used_columns(triples[..., 0]), MAX_TRIPLES, "triples in a graph")
        | _at_most(_lengths(triples), MAX_NAME_CHARACTERS, "characters in a name")
    )
    triples = blanked(triples, errors)
    columns = used_columns(triples[..., 0])

    def answer(rows: Tensor) -> Tensor:
        graph, nodes = preprocessor.encode_graphs(_some(triples, columns, rows))
        return preprocessor.decode_texts(model.write(graph, tf.gather(noise, rows))[:, :1], nodes)

    text = widened(in_buckets(answer, 2 * columns, model.written_together))[:, 0]
    return {"text": tf.where(columns > 0, text, ""), "error": errors}


def read_triples(
    model: Any, preprocessor: Preprocessor, can_search: bool, text: Tensor, entities: Tensor
) -> dict[str, Tensor]:
    """The `triples` (texts, triples, 3) of each text, among its row of `entities`."""
    with tf.init_scope():
        preprocessor.gazetteer  # noqa: B018 - its tables have to be made outside the graph
    tag = None if model.tagger is None else model.tag
    text, entities = _tidied(text), _tidied(entities)
    columns = used_columns(entities)
    errors = first_failures(
        _at_most(_lengths(text), MAX_TEXT_CHARACTERS, "characters in a text")
        | _at_most(columns, MAX_ENTITIES, "entities in a text")
        | _at_most(_lengths(entities), MAX_NAME_CHARACTERS, "characters in a name")
        | ({} if can_search else {_CANNOT_SEARCH: (columns > 0) | (text == "")})
    )
    text, entities, columns = (blanked(values, errors) for values in (text, entities, columns))

    def answer(rows: Tensor) -> Tensor:
        listed = _without_repeats(_some(entities, columns, rows))
        features, names = preprocessor.encode_texts(tf.gather(text, rows), listed, tag)
        schema = tf.constant(own_relations(model))
        found = model.read(features, preprocessor.encode_relations(schema), model.least_probability)
        triples = tf.stack(preprocessor.decode_triples(found, names, schema), axis=-1)
        return tf.reshape(triples, (tf.size(rows), -1))

    sizes = columns + _lengths(text) // CHARACTERS_PER_NODE
    parts = widened(in_buckets(answer, sizes, CHUNK_ROWS), 3)
    triples = tf.reshape(parts, (tf.size(text), tf.shape(parts)[1] // 3, 3))
    return {"triples": triples, "error": errors}


def _some(strings: Tensor, columns: Tensor, rows: Tensor) -> Tensor:
    """These rows, without the columns that none of them uses."""
    return widened(tf.gather(strings, rows)[:, : tf.reduce_max(tf.gather(columns, rows))])


def _without_repeats(names: Tensor) -> Tensor:
    column = tf.range(tf.shape(names)[1])
    again = (names[:, :, None] == names[:, None]) & (column[:, None] > column)
    return tf.where(tf.reduce_any(again, -1), "", names)


def _tidied(strings: Tensor) -> Tensor:
    return tf.strings.regex_replace(compose(strings), f"^{SPACE}+|{SPACE}+$", "")


def _lengths(strings: Tensor) -> Tensor:
    return tf.strings.length(strings, "UTF8_CHAR")


def _at_most(counts: Tensor, limit: int, what: str) -> dict[str, Tensor]:
    return {f"the limit is {limit} {what}": counts <= limit}
