"""Turns strings into the integer features of the networks, and their output into strings."""

import functools
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from cyclekeras.graph_text.preprocessing.attributes import Attributes
from cyclekeras.graph_text.preprocessing.features import Features, map_features
from cyclekeras.graph_text.preprocessing.gazetteer import FIRST, FURTHER, OUTSIDE, UNSURE, Gazetteer
from cyclekeras.graph_text.preprocessing.lexicon import Lexicon
from cyclekeras.graph_text.preprocessing.linker import Mentions, link
from cyclekeras.graph_text.preprocessing.name_spotter import NameSpotter
from cyclekeras.graph_text.preprocessing.reader_tokenizer import ReaderTokenizer
from cyclekeras.graph_text.preprocessing.string_ops import Array, StringOps, Strings, compact, trim
from cyclekeras.graph_text.preprocessing.tokens import (
    UNSPACED,
    Tokens,
    spell_entities,
    spell_relations,
    tokenize,
)
from cyclekeras.graph_text.preprocessing.vocabulary import (
    END,
    FIRST_RELATION,
    FIRST_SHAPE,
    FIRST_WORD,
    SHAPES,
    UNKNOWN_RELATION,
    Vocabulary,
)
from cyclekeras.io.text import composed

type Tagger = Callable[[Features], Array]
"""Maps `Preprocessor.tagger_inputs` (texts, length) to the tags of `preprocessing.gazetteer`."""

_RAREST = -2.0
_LIKE_A_NAME = r" ?[\p{Lu}\p{Lo}\p{N}].*"
_JOINS_NEXT = r" [\p{Ps}\p{Pi}\p{Sc}\"']|[\p{Ps}\p{Pd}/、。，：；！？]"
_JOINS_NEXT += rf"| ?[{UNSPACED}]\p{{M}}*"


def pointer(node: Array) -> Array:
    """The token that copies a node's name. Applied to such a token, it gives the node."""
    return -1 - node


class Names(NamedTuple):
    """The name of each node of a batch, as an index into a vector of strings."""

    strings: Strings
    index: Array


class Preprocessor:
    """The conversions for one vocabulary, in NumPy or in a graph."""

    copies_relations = True
    """Whether the writer copies a relation's words, or reads them and writes its own."""

    def __init__(self, vocabulary: Vocabulary, str_ops: StringOps | None = None) -> None:
        self.str_ops = str_ops = str_ops or StringOps()
        words, relations = vocabulary.words, vocabulary.labels
        self._words = self._written = str_ops.strings([""] * FIRST_WORD + list(words))
        self._relations = str_ops.strings([""] * FIRST_RELATION + list(relations))
        ids = {composed(word): i for i, word in enumerate(words, FIRST_WORD) if word}
        self.word_tables = [str_ops.table(ids)]
        self._relation_table = str_ops.table(
            {composed(relation): i for i, relation in enumerate(relations, FIRST_RELATION)}
        )
        self.attributes = Attributes(vocabulary.attributes, str_ops)
        self.vocabulary, described = vocabulary, vocabulary.reader_tokenizer
        self.reader_tokenizer = ReaderTokenizer(described, str_ops) if described else None

    @functools.cached_property
    def gazetteer(self) -> Gazetteer:
        """Slow to make, and needed only for texts that list no entities."""
        return Gazetteer(self.str_ops, self.vocabulary.entities)

    @functools.cached_property
    def lexicon(self) -> Lexicon:
        """Needed only to train a `RelationMatcher`."""
        assert self.reader_tokenizer
        return Lexicon(self.vocabulary, self.reader_tokenizer)

    def encode_texts(
        self,
        texts: Strings,
        entities: Strings,
        spotter: NameSpotter | None = None,
        training: bool = False,
    ) -> tuple[Features, Names]:
        """Features of `texts` (texts,) with `entities` (texts, entities), and the entities.

        A text whose list is empty is searched for known names, and for new ones with `spotter`.
        """
        text = tokenize(self.str_ops, texts)
        tags, doubts = spotter.tags(text) if spotter else (None, False)
        names = self._entities_of(text, self.attributes.spelt(entities), tags)
        mentions = link(self.str_ops, text, *names)
        features = self.encode_mentions(text, mentions, names, training)
        if training:
            listed = (entities != "").any(axis=1, keepdims=True)
            features["tags"] = np.where(doubts & ~listed, UNSURE, features["tags"])
            features["listed"] = listed.astype("int32")
        return features, names

    def encode_mentions(
        self, text: Tokens, mentions: Mentions, entities: Names, training: bool = False
    ) -> Features:
        """Features of texts whose mentions have been found."""
        str_ops, ops = self.str_ops, self.str_ops.ops
        tokens = ops.where(mentions.starts, pointer(mentions.entity), self._text_ids(text))
        spelt = spell_entities(str_ops, entities.strings)
        kept = mentions.starts | (mentions.entity < 0)
        features: Features = {"tokens": trim(ops, compact(ops, tokens, kept))}
        features |= self._name_features(spelt, entities.index)
        if self.reader_tokenizer:
            words = str_ops.concatenate([str_ops.strings([""]), text.words])
            index = compact(ops, ops.where(mentions.starts, 0, text.index + 1), kept)
            index = index[:, : ops.shape(features["tokens"])[1]]
            features["reader_tokens"] = self.reader_tokenizer.words(Tokens(words, index))
        if training:
            features |= self._targets(text, mentions, entities)
        return self._as_int32(features)

    def tagger_inputs(self, text: Tokens) -> Features:
        """What a tagger reads. Each tensor starts with the axes (texts, length)."""
        features: Features = {"words": self._text_ids(text)}
        if self.reader_tokenizer:
            features["reader_words"] = self.reader_tokenizer.words(text)
        return features

    def relation_ids(self, names: Strings) -> Array:
        """`UNKNOWN_RELATION` for a new one."""
        return self.str_ops.ops.maximum(self._relation_table(names), UNKNOWN_RELATION)

    def encode_relations(self, names: Strings) -> Features:
        """Features of a schema, which is a vector of the names of relations and attributes."""
        ops, ids = self.str_ops.ops, self.relation_ids(names)
        features: Features = {"relations": ids, "claimed": 0 * ids}
        if self.vocabulary.attributes:
            features["attributes"] = self.attributes.groups(names)
        if self.reader_tokenizer:
            words = tokenize(self.str_ops, spell_relations(self.str_ops, names))
            features["reader_relations"] = self.reader_tokenizer.names(words)
        return self._as_int32(features) | {"commonness": ops.take(self._commonness, ids)}

    def encode_graphs(self, triples: Strings) -> tuple[Features, Names]:
        """Features of `triples` (graphs, triples, 3), and how to write each node in a text."""
        str_ops, ops = self.str_ops, self.str_ops.ops
        names, index = str_ops.unique(triples)
        names = str_ops.concatenate([str_ops.strings([""]), names])
        real = ops.all(triples != "", axis=-1)
        place = ops.arange(ops.shape(index)[1])
        same = ops.all(index[:, :, None] == index[:, None], axis=-1)
        real &= ~ops.any(same & (place[:, None] > place), axis=-1)
        index = ops.where(real[..., None], index + 1, 0)
        ends = ops.reshape(index[:, :, ::2], (ops.shape(index)[0], -1))
        position = ops.arange(ops.shape(ends)[1])
        first = ops.argmax(str_ops.cast(ends[:, :, None] == ends[:, None, :], "int32"), axis=-1)
        slots = trim(ops, compact(ops, ends, (first == position) & (ends > 0)))

        def slot_of(part: Array) -> Array:
            return ops.argmax(str_ops.cast(part[:, :, None] == slots[:, None, :], "int32"), axis=-1)

        relation = index[:, :, 1]
        relation_ids = ops.take(self.relation_ids(names), relation)
        as_entities, as_relations = spell_entities(str_ops, names), spell_relations(str_ops, names)
        if self.copies_relations:
            # An attribute's node is only a mark, before the writer's own words for it.
            copied = str_ops.where(str_ops.matches(names, ".* "), "", as_relations)
        else:
            copied = as_relations
        features: Features = {
            **self._name_features(as_entities, slots),
            "subjects": ops.where(real, slot_of(index[:, :, 0]), 0),
            "relations": ops.where(real, relation_ids, 0),
            "objects": ops.where(real, slot_of(index[:, :, 2]), 0),
            "relation_words": self._phrase_ids(as_relations, relation),
        }
        nodes = ops.concatenate([slots, relation + ops.shape(names)[0]], axis=1)
        return self._as_int32(features), Names(str_ops.concatenate([as_entities, copied]), nodes)

    def decode_texts(self, tokens: Array, nodes: Names) -> Strings:
        """The text of each row of `tokens` (graphs, variations, length)."""
        str_ops, ops = self.str_ops, self.str_ops.ops
        rows, width = ops.shape(nodes.index)[0], ops.shape(nodes.index)[1]
        node = ops.maximum(pointer(tokens), 0) + width * ops.arange(rows)[:, None, None]
        copied = str_ops.take(nodes.strings, ops.take(nodes.index, node))
        words = ops.maximum(tokens, 0)
        before = ops.pad(words[..., :-1], [[0, 0], [0, 0], [1, 0]])
        joined = str_ops.matches(str_ops.take(self._written, before), _JOINS_NEXT)
        copied = str_ops.where(joined | (copied == ""), copied, " " + copied)
        pieces = str_ops.where(tokens < 0, copied, str_ops.take(self._written, words))
        return str_ops.rewrite(str_ops.join(pieces), [("^ ", "")])

    def relation_words(self) -> Array:
        """The word ids of each known relation's name, by relation id."""
        spelt = spell_relations(self.str_ops, self._relations)
        return self._phrase_ids(spelt, self.str_ops.ops.arange(len(spelt)))

    @functools.cached_property
    def word_shapes(self) -> Array:
        """By word id, the id that the word would have if it were unknown."""
        ids = self.str_ops.ops.arange(len(self._words), dtype="int32")
        return self.str_ops.ops.where(ids < FIRST_WORD, ids, self._shape_ids(self._words))

    @functools.cached_property
    def _commonness(self) -> np.ndarray:
        counts = np.maximum(self.vocabulary.relation_counts, 1)
        logs = np.maximum(np.log(counts) - np.average(np.log(counts), weights=counts), _RAREST)
        return np.pad(logs, (FIRST_RELATION, len(self.vocabulary.attributes))).astype("float32")

    def _entities_of(self, text: Tokens, entities: Strings, tags: Array | None) -> Names:
        """Each text's list or, where that is empty, the names that are found in it."""
        str_ops, ops = self.str_ops, self.str_ops.ops
        unlisted = ops.all(entities == "", axis=1)[:, None]
        found = str_ops.cond(
            ops.any(unlisted),
            lambda: self.gazetteer.find(text, tags),
            lambda: entities,
        )
        both = str_ops.concatenate([entities, str_ops.where(unlisted, found, "")], axis=1)
        names, index = str_ops.unique(both)
        slots = trim(ops, compact(ops, index + 1, both != ""))
        names = str_ops.concatenate([str_ops.strings([""]), names])
        return Names(*str_ops.unique(str_ops.take(names, slots)))

    def _targets(self, text: Tokens, mentions: Mentions, entities: Names) -> Features:
        """What only training needs."""
        ops = self.str_ops.ops
        # A word that looks like a name may be one that the list, or the search, has missed.
        unsure = ops.take(self.str_ops.matches(text.words, _LIKE_A_NAME), text.index)
        outside = ops.where(unsure, UNSURE, OUTSIDE)
        tags = ops.where(mentions.starts, FIRST, ops.where(mentions.entity < 0, outside, FURTHER))
        return self.tagger_inputs(text) | {"tags": tags}

    def _name_features(self, names: Strings, index: Array) -> Features:
        ops, words = self.str_ops.ops, tokenize(self.str_ops, names)
        features: Features = {"entity_words": self._ids_of(words, index)}
        if self.reader_tokenizer:
            shapes = ops.take(self._shape_ids(words.words), words.index[:, :1])
            features["entity_shapes"] = ops.take(shapes, index, axis=0)
            features["reader_names"] = ops.take(self.reader_tokenizer.names(words), index, axis=0)
        return features

    def _text_ids(self, text: Tokens) -> Array:
        ops = self.str_ops.ops
        ids = ops.take(self._word_ids(text.words), text.index)
        after_word = ops.pad(ids[:, :-1], [[0, 0], [1, 0]], constant_values=END) != 0
        return self.str_ops.cast(ops.where((ids == 0) & after_word, END, ids), "int32")

    def _shape_ids(self, words: Strings) -> Array:
        ids = 0
        for number, pattern in enumerate(SHAPES, FIRST_SHAPE):
            ids = self.str_ops.ops.where(self.str_ops.matches(words, pattern), number, ids)
        return self.str_ops.cast(self.str_ops.ops.where(words == "", 0, ids), "int32")

    def _word_ids(self, words: Strings) -> Array:
        known = sum(look_up(words) for look_up in self.word_tables)
        return self.str_ops.ops.where(known > 0, known, self._shape_ids(words))

    def _phrase_ids(self, phrases: Strings, index: Array) -> Array:
        return self._ids_of(tokenize(self.str_ops, phrases), index)

    def _ids_of(self, phrases: Tokens, index: Array) -> Array:
        ops = self.str_ops.ops
        ids = ops.take(self._word_ids(phrases.words), phrases.index)
        return trim(ops, ops.take(ids, index, axis=0))

    def _as_int32(self, features: Features) -> Features:
        return map_features(lambda values: self.str_ops.cast(values, "int32"), features)
