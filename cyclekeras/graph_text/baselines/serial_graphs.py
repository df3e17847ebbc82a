"""Graphs as sequences of the same tokens as texts, and the noise that UMT learns to undo."""

import dataclasses
import itertools

import numpy as np

from cyclekeras.graph_text.preprocessing.encoded_corpus import LENGTH_STEP
from cyclekeras.graph_text.preprocessing.features import Features
from cyclekeras.graph_text.preprocessing.preprocessor import Preprocessor, pointer
from cyclekeras.graph_text.preprocessing.string_ops import compact, trim
from cyclekeras.graph_text.preprocessing.vocabulary import (
    END,
    FIRST_RELATION,
    FIRST_WORD,
    Vocabulary,
)

SEPARATOR = FIRST_WORD
"""The word that closes a triple, in a vocabulary from `for_serial_graphs`."""

_SHUFFLE_REACH = 3


def for_serial_graphs(vocabulary: Vocabulary) -> Vocabulary:
    """With a separator, which no text can hold, and with the relations' words spoken."""
    spelt = int(Preprocessor(vocabulary).relation_words().max()) - FIRST_WORD + 1
    words, spoken = ["<end of triple>", *vocabulary.words], 1 + max(vocabulary.spoken, spelt)
    return dataclasses.replace(vocabulary, words=words, spoken=spoken)


def serialize(graph: Features, rng: np.random.Generator | None = None) -> Features:
    """Text features that say subject, relation's words, object and separator for each triple.

    With `rng`, the triples come in random order.
    """
    subjects, objects = (pointer(graph[end])[..., None] for end in ("subjects", "objects"))
    parts = [subjects, graph["relation_words"], objects, np.full_like(objects, SEPARATOR)]
    triples = np.concatenate(parts, axis=-1) * (graph["relations"] != 0)[..., None]
    if rng is not None:
        triples = np.stack([rng.permutation(row) for row in triples])
    return {
        "tokens": _closed(triples.reshape(len(triples), -1)),
        "entity_words": graph["entity_words"],
    }


def relations_by_words(
    preprocessor: Preprocessor, vocabulary: Vocabulary
) -> dict[tuple[int, ...], str]:
    """The relation that each sequence of word ids spells. Of two alike, it is the commoner."""
    spelt = zip(preprocessor.relation_words()[FIRST_RELATION:], vocabulary.relations, strict=True)
    return {tuple(ids[ids != 0].tolist()): name for ids, name in reversed(list(spelt))}


def parse(tokens: np.ndarray, relations: dict[tuple[int, ...], str]) -> list[tuple[int, str, int]]:
    """The well-formed triples of one row, given `relations_by_words`."""
    groups = itertools.groupby(tokens.tolist(), lambda token: token in (SEPARATOR, END, 0))
    pieces = [list(piece) for between, piece in groups if not between]
    triples = [
        (pointer(piece[0]), relations[words], pointer(piece[-1]))
        for piece in pieces
        if max(piece[0], piece[-1]) < 0 and (words := tuple(piece[1:-1])) in relations
    ]
    return list(dict.fromkeys(triples))


def corrupt(tokens: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Drop tokens, at a rate between 0 and 1 that is drawn for each row, and shuffle neighbours."""
    kept = (tokens != END) & (rng.random(tokens.shape) > rng.random((len(tokens), 1)))
    places = np.arange(tokens.shape[1]) + _SHUFFLE_REACH * rng.random(tokens.shape)
    return _closed(np.take_along_axis(tokens * kept, np.argsort(places), axis=1))


def _closed(tokens: np.ndarray) -> np.ndarray:
    tokens = np.pad(tokens, [(0, 0), (0, 1)], constant_values=END)
    return trim(np, compact(np, tokens, tokens != 0), LENGTH_STEP).astype("int32")
