"""Lets a trained `GraphText` go on with other data: new rows for its tables, and old examples."""

import dataclasses
import itertools
import math
import random
from collections.abc import Sequence
from typing import Any

import keras
import numpy as np
from keras import ops

from cyclekeras.backend.keras_private import replace_layer
from cyclekeras.errors import tell
from cyclekeras.graph_text.corpus import Entry, Text, Triple, entities_of
from cyclekeras.graph_text.extraction.schema import reads_names
from cyclekeras.graph_text.files.shards import CorpusCache
from cyclekeras.graph_text.inputs import Collections
from cyclekeras.graph_text.preprocessing.build_vocabulary import build_vocabulary
from cyclekeras.graph_text.preprocessing.vocabulary import FIRST_RELATION, FIRST_WORD, Vocabulary
from cyclekeras.graph_text.reading.fact_memory import FactMemory
from cyclekeras.graph_text.writing.text_decoder import TextDecoder

_MOST_REHEARSED, _MOST_TRIPLES, _WORDINGS = 1500, 2, 2


def go_on(model: Any, data: Collections) -> Collections:
    """Make room in the model for what is new in the data. Returns the data to train on."""
    data = _with_entries(data, _rehearsal(model, data), model.supervision == "only")
    old, (texts, graphs) = model.vocabulary, data.checked()
    found = build_vocabulary(texts, graphs, with_attributes=reads_names(model))
    new = _merged(old, found)
    model.learn_spellings(texts)
    words, relations = len(new.words) - len(old.words), len(new.relations) - len(old.relations)
    names = len(new.entities) - len(old.entities)
    if words or relations or names:
        tell(f"adding {relations:,} relations, {words:,} words and {names:,} names to the model")
    if new != old:
        vars(model).pop("preprocessor", None)
        model.vocabulary = new
    if (new.words, new.spoken, new.labels) != ([*old.words], old.spoken, old.labels):
        with model.engine.scope():
            _grow(model, old, new)
    return data


def _rehearsal(model: Any, data: Collections) -> list[Entry]:
    """The model's own texts for the relations that the data lacks, which it would unlearn."""
    known, rng = model.vocabulary, random.Random(0)
    present, size = set(), 0
    for graph in data.checked()[1]:
        present |= {relation for _, relation, _ in graph}
        size += 1
    absent = [relation for relation in known.relations if relation not in present]
    if not absent or len(known.entities) < 2:
        return []

    def some_object(subject: str, relation: str) -> str:
        values = [a.value for a in known.attributes if a.relation == relation]
        return rng.choice(values or [n for n in rng.sample(known.entities, 2) if n != subject])

    # They get as much of the training as they have of the schema, and at most half.
    count = min(size, size * len(absent) // len(present or [0]), _MOST_REHEARSED)
    graphs = []
    for relation in absent * math.ceil(max(count, 1) / len(absent)):
        subject = rng.choice(known.entities)
        relations = dict.fromkeys([relation, *rng.choices(absent, k=rng.randrange(_MOST_TRIPLES))])
        graphs.append(tuple(Triple(subject, r, some_object(subject, r)) for r in relations))
    written = model.verbalize(graphs, _WORDINGS, distinct=False, check=False)
    return [
        Entry(graph, tuple(Text(text, entities_of(graph)) for text in texts))
        for graph, texts in zip(graphs, written, strict=True)
    ]


def _with_entries(data: Collections, entries: Sequence[Entry], paired: bool) -> Collections:
    def joined(side: Sequence[Any], more: list[Any]) -> Sequence[Any]:
        kind: Any = CorpusCache if isinstance(side, CorpusCache) else list
        return kind(itertools.chain(side, more)) if more else side

    if paired:
        return dataclasses.replace(data, pairs=[*data.pairs, *entries])
    texts = joined(data.texts, [text for entry in entries for text in entry.texts])
    return Collections(texts, joined(data.graphs, [entry.graph for entry in entries]), data.pairs)


def _merged(old: Vocabulary, found: Vocabulary) -> Vocabulary:
    """All the strings of both, the old ones first. How common each is goes by the new data."""
    spoken = dict.fromkeys([*old.words[: old.spoken], *found.words[: found.spoken]])
    counts = dict.fromkeys(old.relations, 0)
    counts |= dict(zip(found.relations, found.relation_counts, strict=True))
    return dataclasses.replace(
        old,
        words=[*(spoken | dict.fromkeys([*old.words, *found.words]))],
        spoken=len(spoken),
        relations=[*counts],
        relation_counts=[*counts.values()],
        entities=[*dict.fromkeys([*old.entities, *found.entities])],
        attributes=[*{a.name: a for a in (*old.attributes, *found.attributes)}.values()],
        most_triples=max(old.most_triples, found.most_triples),
        chained=found.chained,
    )


def _grow(model: Any, old: Vocabulary, new: Vocabulary) -> None:
    """Replace the layers that have a row for each word or relation, and start a new optimizer."""
    word_ids = _new_ids(old.words, new.words, FIRST_WORD)
    relation_ids = _new_ids(old.labels, new.labels, FIRST_RELATION)
    sizes: dict[str, dict[str, Any]] = {}
    moved = {}
    for name in "graph_encoder", "text_encoder", "tagger":
        if (layer := getattr(model, name)) is not None:
            sizes[name], moved[id(layer.embedding.vectors)] = {"words": new.size}, word_ids
    if model.graph_encoder is not None:
        sizes["graph_encoder"]["relations"] = FIRST_RELATION + len(new.labels)
        moved[id(model.graph_encoder.relation_vectors)] = relation_ids
    if isinstance(model.decoder, TextDecoder):
        sizes["decoder"] = {"words": FIRST_WORD + new.spoken}
    if reads_names(model):
        replace_layer(model, "memory", FactMemory.of(new, model.memory.width))
    else:
        encoder = keras.saving.serialize_keras_object(model.classifier.encoder)
        encoder["config"]["words"] = new.size
        added = [1.0] * (len(new.relations) - len(old.relations))
        weights = [*model.classifier.relation_weights, *added]
        sizes["classifier"] = {"encoder": encoder, "relation_weights": weights}
        moved[id(model.classifier.encoder.embedding.vectors)] = word_ids

    for name, changes in sizes.items():
        layer = getattr(model, name)
        grown = layer.from_config(layer.get_config() | changes)
        for before, after in zip(layer.weights, grown.weights, strict=True):
            values, places = np.array(ops.convert_to_numpy(after)), [*map(range, before.shape)]
            places[0] = moved.get(id(before), places[0])
            values[np.ix_(*places)] = ops.convert_to_numpy(before)
            after.assign(values)
        replace_layer(model, name, grown)
    if model.compiled:
        steps = model.steps_taken
        model.compile_from_config(model.get_compile_config())
        getattr(model.optimizer, "inner_optimizer", model.optimizer).variables[0].assign(steps)


def _new_ids(old: Sequence[str], new: Sequence[str], first: int) -> Any:
    ids = {string: number for number, string in enumerate(new, first)}
    return [*range(first), *map(ids.__getitem__, old)]
