"""Writing in a graph, on strings padded with "". Each row gets its own error."""

from typing import Any

import tensorflow as tf

from cyclekeras.backend import Tensor
from cyclekeras.graph_text.corpus import MAX_NAME_CHARACTERS, MAX_TRIPLES
from cyclekeras.graph_text.export.bucketing import in_buckets, used_columns, widened
from cyclekeras.graph_text.extraction.claims import ClaimReader
from cyclekeras.graph_text.preprocessing.attributes import Triples
from cyclekeras.graph_text.preprocessing.preprocessor import Preprocessor
from cyclekeras.graph_text.writing.composition import compose
from cyclekeras.serving import unicode_forms
from cyclekeras.serving.request_checks import blanked, first_failures

SPACE = r"[\t-\r\x1c-\x1f\x85\p{Z}]"
"""What `str.strip` removes."""


def write_texts(
    model: Any, preprocessor: Preprocessor, read: ClaimReader | None, triples: Tensor, noise: Tensor
) -> dict[str, Tensor]:
    """The `text` of each graph of (graphs, triples, 3), at its row of `noise`."""
    triples = tidied(triples)
    given = triples != ""
    errors = first_failures(
        {"a triple has an empty part": tf.reduce_all(given, -1) == tf.reduce_any(given, -1)}
        | at_most(used_columns(triples[..., 0]), MAX_TRIPLES, "triples in a graph")
        | at_most(lengths(triples), MAX_NAME_CHARACTERS, "characters in a name")
    )
    triples = blanked(triples, errors)
    cells = tf.where(triples[..., 0] != "")
    stated = Triples(
        tf.cast(cells[:, 0], tf.int32), *tf.unstack(tf.gather_nd(triples, cells), 3, 1)
    )

    def write(graphs: Tensor, pieces: Tensor) -> Tensor:
        columns, noises = used_columns(pieces[..., 0]), tf.gather(noise, graphs)

        def answer(rows: Tensor) -> Tensor:
            graph, nodes = preprocessor.encode_graphs(_some(pieces, columns, rows))
            return preprocessor.decode_texts(model.write(graph, tf.gather(noises, rows)), nodes)

        return widened(in_buckets(answer, 2 * columns, model.written_together))

    text = compose(preprocessor, write, read, stated, tf.size(errors))
    return {"text": text, "error": errors}


def _some(strings: Tensor, columns: Tensor, rows: Tensor) -> Tensor:
    """These rows, without the columns that none of them uses."""
    return widened(tf.gather(strings, rows)[:, : tf.reduce_max(tf.gather(columns, rows))])


def tidied(strings: Tensor) -> Tensor:
    return tf.strings.regex_replace(unicode_forms.compose(strings), f"^{SPACE}+|{SPACE}+$", "")


def lengths(strings: Tensor) -> Tensor:
    return tf.strings.length(strings, "UTF8_CHAR")


def at_most(counts: Tensor, limit: int, what: str) -> dict[str, Tensor]:
    return {f"the limit is {limit} {what}": counts <= limit}
