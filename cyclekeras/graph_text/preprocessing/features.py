"""The tensors that the networks take and give."""

from collections.abc import Callable
from typing import TypedDict, cast

from cyclekeras.graph_text.preprocessing.string_ops import Array

TRIPLE_FEATURES = ("relations", "subjects", "objects")


class Features(TypedDict, total=False):
    """A batch of texts, of graphs, or of pairs, which has both's keys. All int32, padded with 0.

    Attributes:
        entity_words: (rows, entities, words): the word ids of each entity's name.
        tokens: (texts, length): word ids, then `END`. A mention is the one token `pointer(entity)`.
            A generated text may also point at a relation: triple `n` is node `entities + n`.
        words, tags: (texts, length), in training: the ids of all the words, and the tag of each.
        subjects, relations, objects: (graphs, triples): entity numbers and relation ids. Beside a
            text at extraction, they are the triples that it is claimed to state.
        cues: (texts, triples), in training: where the words for each attribute start.
        confidence: (texts, triples), float32: the probability of each triple that was read.
        listed: (texts, 1), in training: 1 if the text came with a list of its entities.
        recalled: (texts, 1), bool, in training: whether a `FactMemory` has all of a text's triples.
        relation_words: (graphs, triples, words): the word ids of each relation's name.
        reader_tokens, reader_words: (texts, length, subwords): the reader's subword tokens for each
            of `tokens` that is no mention, and for each of `words`.
        reader_names: (rows, entities, subwords): the same for each entity's name.
        entity_shapes: (rows, entities, 1): the id that each name's first word has if unknown.
        reader_relations: (relations, subwords): the reader's tokens for the names of a schema.
        commonness: (relations,), float32: the log of each one's count, less that of a usual one.
        claimed: (relations,): 1 for one that is scored only where a text is claimed to state it.
        attributes: (relations, groups): see `Attributes.groups`.
        entity_subwords, subwords, source, roles: T5's; see `t5.preprocessor`.
        noisy, language: UMT's corrupted tokens, and which language they are in.
    """

    entity_words: Array
    tokens: Array
    words: Array
    tags: Array
    subjects: Array
    relations: Array
    objects: Array
    cues: Array
    confidence: Array
    listed: Array
    recalled: Array
    relation_words: Array
    reader_tokens: Array
    reader_words: Array
    reader_names: Array
    entity_shapes: Array
    reader_relations: Array
    commonness: Array
    claimed: Array
    attributes: Array
    entity_subwords: Array
    subwords: Array
    source: Array
    roles: Array
    noisy: Array
    language: Array


def map_features(function: Callable[[Array], Array], features: Features) -> Features:
    """The same keys, with the function applied to each tensor."""
    return cast(Features, {name: function(values) for name, values in features.items()})
