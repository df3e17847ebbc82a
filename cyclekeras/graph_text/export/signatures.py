"""The signatures of `GraphText`: padded strings in the plain ones, JSON text in the batch ones."""

from functools import partial
from typing import Any

import tensorflow as tf
from keras import KerasTensor

from cyclekeras.backend import Tensor
from cyclekeras.graph_text import corpus
from cyclekeras.graph_text.export import extraction, jobs, json_rows
from cyclekeras.graph_text.export.bucketing import widened
from cyclekeras.graph_text.export.names import count_strings, hide_name_words, without_names
from cyclekeras.graph_text.export.string_ops import TFStringOps
from cyclekeras.graph_text.extraction.schema import reads_names
from cyclekeras.serving.endpoint import Endpoint, traced_once
from cyclekeras.serving.request_checks import first_failures, required

type Outputs = dict[str, Tensor]

_NUMBER, _NUMBERS = KerasTensor((), "int32"), KerasTensor((None,), "int32")
_STRINGS = KerasTensor((None,), "string")
_GRAPHS = KerasTensor((None, None, 3), "string")
_TEXTS = {"text": _STRINGS, "entities": KerasTensor((None, None), "string")}
_JSON_TEXTS = {"text": _STRINGS, "entities": _STRINGS}
_NAMES, _TRIPLES = '["name", ...]', '[["subject", "relation", "object"], ...]'
_PATTERNS = {_NAMES: json_rows.NAMES, _TRIPLES: json_rows.TRIPLES}
_WITHOUT_NAMES = (
    "Without the training graphs' names, a text that lists no entities gets only those that the "
    "tagger finds, spelt as in the text. include_names adds the names, in readable form."
)


def endpoints(model: Any, include_names: bool) -> dict[str, Endpoint]:
    whole = model.vocabulary
    vocabulary, hidden = (whole, {}) if include_names else hide_name_words(without_names(whole))
    can_search = include_names or model.tagger is not None
    str_ops, latent = TFStringOps(), model.decoder.latent
    preprocessor = model.preprocessor_on(str_ops, vocabulary)
    if hidden:
        preprocessor.word_tables.append(str_ops.hashed_table(hidden))
    noise = traced_once(model.noise, {"variation": _NUMBER, "seed": _NUMBER})
    reader = extraction.reader(model, preprocessor)
    write = traced_once(
        partial(jobs.write_texts, model, preprocessor, reader if reads_names(model) else None),
        {"triples": _GRAPHS, "noise": KerasTensor((None, latent))},
    )
    read = extraction.extractor(model, preprocessor, reader, can_search)

    def verbalize(triples: Tensor, variation: Tensor = 0, seed: Tensor = 0) -> Outputs:
        noises = tf.broadcast_to(noise(variation, seed), (tf.shape(triples)[0], latent))
        return write(_without_servers_padding(triples), noises)

    def verbalize_json(triples: Tensor, *draws: Tensor) -> Outputs:
        names, errors = _parsed(triples, _TRIPLES)
        # One triple too many is enough to break the limit.
        most = tf.clip_by_value(tf.reduce_max(names.row_lengths()), 0, 3 * (corpus.MAX_TRIPLES + 1))
        names = names.to_tensor("", shape=tf.stack([-1, most]))
        noises = tf.zeros((tf.size(triples), latent))
        if draws:
            noises = tf.map_fn(lambda draw: noise(*draw), draws, fn_output_signature=tf.float32)
        graphs = tf.reshape(names, (tf.size(triples), tf.shape(names)[1] // 3, 3))
        return _with_errors(write(graphs, noises), errors)

    def extract(
        text: Tensor, entities: Tensor, relations: Tensor = (), threshold: Tensor | None = None
    ) -> Outputs:
        (text,) = required(_no_foreign_padding(entities), {"text": text}).values()
        rows = tf.shape(text)
        relations = tf.tile(tf.convert_to_tensor(relations, tf.string)[None], [rows[0], 1])
        lists = (tf.RaggedTensor.from_tensor(widened(x), padding="") for x in (entities, relations))
        least = tf.fill(rows, float(model.least_probability) if threshold is None else threshold)
        return extraction.as_tensors(*read(text, *lists, least, tf.fill(rows, "")))

    def extract_json(text: Tensor, entities: Tensor, *schema: Tensor) -> Outputs:
        rows = tf.shape(text)
        relations, least = schema or (
            tf.fill(rows, ""),
            tf.fill(rows, float(model.least_probability)),
        )
        (names, errors), (relations, more) = _parsed(entities, _NAMES), _parsed(relations, _NAMES)
        errors = tf.where(errors == "", more, errors)
        return extraction.as_json(*read(text, names, relations, least, errors))

    graph = {"triples": ['[["Alpha", "knows", "Beta"]]']}
    text = {"text": ["Alpha and Beta."], "entities": ['["Alpha", "Beta"]']}
    if can_search:
        text = {"text": text["text"] * 2, "entities": [*text["entities"], "[]"]}
    texts = len(text["text"])
    drawn = {"triples": _STRINGS, "variation": _NUMBERS, "seed": _NUMBERS}
    return {
        "verbalize": Endpoint(
            verbalize,
            {"triples": _GRAPHS},
            Endpoint(verbalize_json, {"triples": _STRINGS}, example=graph),
            resources=str_ops.tables,
            contents=count_strings(vocabulary, whole) | {"hashed_words": len(hidden)},
            notes=[] if include_names else [_WITHOUT_NAMES],
        ),
        "vary": Endpoint(
            verbalize,
            {"triples": _GRAPHS, "variation": _NUMBER, "seed": _NUMBER},
            Endpoint(verbalize_json, drawn, example=graph),
        ),
        "extract": Endpoint(extract, _TEXTS, Endpoint(extract_json, _JSON_TEXTS, example=text)),
        "extract_by_schema": Endpoint(
            extract,
            _TEXTS | {"relations": _STRINGS, "threshold": KerasTensor(())},
            Endpoint(
                extract_json,
                _JSON_TEXTS | {"relations": _STRINGS, "threshold": KerasTensor((None,))},
                example=text | {"relations": ["[]"] * texts, "threshold": [0.5] * texts},
            ),
            shared=["relations"],
        ),
    }


def _parsed(rows: Tensor, form: str) -> tuple[tf.RaggedTensor, Tensor]:
    """Each row's names, and its error."""
    names, valid = json_rows.parse_strings(rows, _PATTERNS[form])
    blank = tf.reduce_any(tf.strings.regex_full_match(names, f"{jobs.SPACE}*"), axis=1)
    checks = {f"expected JSON text of the form {form}": valid, "a name is empty": ~blank}
    return names, first_failures(checks)


def _with_errors(outputs: Outputs, errors: Tensor) -> Outputs:
    return outputs | {"error": tf.where(errors == "", outputs["error"], errors)}


def _without_servers_padding(triples: Tensor) -> Tensor:
    """A server pads a request with its first string, which makes triples of three equal parts."""
    padding = tf.reduce_all(triples == triples[..., :1], -1) & (tf.range(tf.shape(triples)[1]) > 0)
    return tf.where(padding[..., None], "", triples)


def _no_foreign_padding(entities: Tensor) -> dict[str, Tensor]:
    """A request's first row is padded with its own first name, which is harmless as a repeat.

    Another row that ends in that name may have been padded with it, or may mean it.
    """
    first, last = widened(entities)[:, 0], widened(entities)[:, -1]
    pads = tf.boolean_mask(last, (first == last) & (last != "") & (tf.shape(entities)[1] > 1))
    fine = (first == last)[:, None] | (last[:, None] != pads)
    return {"the server has padded entities with another row's name: use extract_batch": fine}
