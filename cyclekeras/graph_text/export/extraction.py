"""Extraction in a graph: each row's error, its schema, and its facts as tensors or as JSON."""

import functools
from collections.abc import Callable
from typing import Any

import tensorflow as tf

from cyclekeras.backend import Tensor
from cyclekeras.graph_text.corpus import MAX_LISTED_ENTITIES, MAX_NAME_CHARACTERS
from cyclekeras.graph_text.export import json_rows
from cyclekeras.graph_text.export.jobs import at_most, lengths, tidied
from cyclekeras.graph_text.extraction import schema
from cyclekeras.graph_text.extraction.claims import THRESHOLD
from cyclekeras.graph_text.extraction.facts import Facts, read_facts
from cyclekeras.graph_text.extraction.mentions import Listed
from cyclekeras.graph_text.preprocessing.attributes import Triples
from cyclekeras.graph_text.preprocessing.preprocessor import Preprocessor
from cyclekeras.graph_text.preprocessing.vectors import first_of_each, group_ids
from cyclekeras.graph_text.preprocessing.vocabulary import FIRST_RELATION
from cyclekeras.serving.request_checks import first_failures

type Reader = Callable[..., Facts]
"""A `ClaimReader` that also takes relations and a threshold."""

_STRINGS = tf.TensorSpec([None], tf.string)
_CANNOT_SEARCH = (
    "list the text's entities: the model has no tagger, and was exported without include_names"
)
_DTYPES = [tf.int32, *[tf.string] * 3, tf.float32, *[tf.int32] * 4]  # Those of `Facts`.


def reader(model: Any, preprocessor: Preprocessor) -> Reader:
    """One graph that reads for all signatures, to extract and to check a text's claims."""
    tag = None if model.tagger is None else model.tag
    preprocessor.gazetteer  # noqa: B018 - its tables have to be made outside the graph
    names, numbers = _STRINGS, tf.TensorSpec([None], tf.int32)
    signature = [names, [names, numbers], [numbers, *[names] * 3], names, tf.TensorSpec([])]

    # A SavedModel does not keep the classes of tuples.
    @tf.function(input_signature=signature, autograph=False)
    def traced(text: Tensor, listed: Any, claims: Any, relations: Tensor, least: Tensor) -> Any:
        own = tf.constant(schema.own_relations(model))
        chosen = tf.cond(tf.size(relations) > 0, lambda: tf.unique(relations).y, lambda: own)
        triples = functools.partial(model.read, threshold=least)
        return [
            *read_facts(preprocessor, tag, triples, text, Listed(*listed), chosen, Triples(*claims))
        ]

    def read(
        text: Tensor, listed: Listed, claims: Triples, relations: Any = (), least: Any = THRESHOLD
    ) -> Facts:
        relations = tf.convert_to_tensor(relations, tf.string)
        return Facts(*traced(text, [*listed], [*claims], relations, least))

    return read


def extractor(
    model: Any, preprocessor: Preprocessor, read: Reader, can_search: bool
) -> Callable[..., tuple[Facts, Tensor]]:
    """One graph for all signatures. It gives the facts of a request, and each row's error.

    It takes, with a row for each text: the texts, their entities and their relations as ragged
    tensors in which "" is padding, the thresholds, and any errors so far.
    """
    str_ops, lists = preprocessor.str_ops, tf.RaggedTensorSpec([None, None], tf.string)

    @tf.function(
        input_signature=[_STRINGS, lists, lists, tf.TensorSpec([None]), _STRINGS], autograph=False
    )
    def extract(
        text: Tensor, entities: Any, relations: Any, threshold: Tensor, errors: Tensor
    ) -> tuple[Facts, Tensor]:
        text = tf.strings.unicode_transcode(text, "UTF-8", "UTF-8")
        entities, relations = _names(entities), _names(relations)
        count = entities.row_lengths()
        longest = tf.reduce_max(lengths(tf.concat([entities, relations], 1)), axis=1)
        checks = at_most(count, MAX_LISTED_ENTITIES, "entities in a text")
        checks |= at_most(longest, MAX_NAME_CHARACTERS, "characters in a name")
        checks[schema.NO_PROBABILITY] = (threshold >= 0) & (threshold <= 1)
        if not can_search:
            checks[_CANNOT_SEARCH] = (count > 0) | (tidied(text) == "")
        if not schema.reads_names(model):
            known = preprocessor.encode_relations(relations.values)["relations"] >= FIRST_RELATION
            checks[schema.ONLY_KNOWN] = tf.reduce_all(relations.with_values(known), axis=1)
        errors = tf.where(errors == "", first_failures(checks), errors)

        # Rows with the same relations and threshold are read together.
        asked = tf.strings.reduce_join(relations, axis=1, separator="\0")
        group = group_ids(str_ops, asked, tf.bitcast(threshold, tf.int32), errors == "")
        leaders = first_of_each(str_ops, group)
        leaders = tf.boolean_mask(leaders, tf.gather(errors, leaders) == "")

        def read_group(done: Tensor) -> tuple[Tensor, list[Tensor]]:
            leader = leaders[done]
            rows = str_ops.positions(group == group[leader])
            names = tf.gather(entities, rows)
            listed = Listed(names.values, tf.cast(names.value_rowids(), tf.int32))
            no_claims = Triples(rows[:0], *[text[:0]] * 3)
            facts = read(
                tf.gather(text, rows), listed, no_claims, relations[leader], threshold[leader]
            )
            return done + 1, list(facts._replace(text=tf.gather(rows, facts.text)))

        found = str_ops.collect(read_group, tf.size(leaders), [tf.zeros([0], x) for x in _DTYPES])
        order = str_ops.order(found[0])
        return Facts(*(tf.gather(column, order) for column in found)), errors

    return extract


def as_tensors(facts: Facts, errors: Tensor) -> dict[str, Tensor]:
    """A row for each text, padded with "" and 0 to at least one triple."""

    def padded(values: Tensor) -> Tensor:
        rows = tf.RaggedTensor.from_value_rowids(values, facts.text, tf.size(errors))
        width = tf.maximum(tf.reduce_max(rows.row_lengths()), 1)
        dense = rows.to_tensor(shape=tf.stack([-1, width, *values.shape[1:]]))
        return tf.ensure_shape(dense, [None, None, *values.shape[1:]])

    evidence = tf.stack([tf.stack(facts[5:7], 1), tf.stack(facts[7:9], 1)], 1)
    columns = {"triples": tf.stack(facts[1:4], 1), "confidence": facts.confidence}
    return {name: padded(x) for name, x in (columns | {"evidence": evidence}).items()} | {
        "error": errors
    }


def as_json(facts: Facts, errors: Tensor) -> dict[str, Tensor]:
    """A JSON list for each text."""
    places = [*map(tf.as_string, facts[5:])]
    items = {
        "triples": json_rows.listed(*map(json_rows.quoted, facts[1:4])),
        "confidence": tf.as_string(facts.confidence, precision=6),
        "evidence": json_rows.listed(json_rows.listed(*places[:2]), json_rows.listed(*places[2:])),
    }
    lists = {name: json_rows.by_row(x, facts.text, tf.size(errors)) for name, x in items.items()}
    return lists | {"error": errors}


def _names(names: Any) -> Any:
    """Tidied, and without padding."""
    names = names.with_values(tidied(names.values))
    return tf.ragged.boolean_mask(names, names != "")
