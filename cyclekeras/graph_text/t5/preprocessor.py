"""Adds what T5 reads and writes to the features of `preprocessing.preprocessor`.

- `entity_pieces` (rows, entities, pieces): the piece ids of each entity's name.
- `source`, `roles` (graphs, length): the triples in a row, and for each piece what it belongs to.
- `pieces` (texts, length), in training: the text. A mention that is the entity's name is the one
  token `pointer(2 * entity)`. Any other is spelt out, after the mark `pointer(2 * entity + 1)`.
"""

from typing import Any

import numpy as np

from cyclekeras.graph_text.preprocessing.linker import Mentions
from cyclekeras.graph_text.preprocessing.preprocessor import Features, Names, Preprocessor, pointer
from cyclekeras.graph_text.preprocessing.string_ops import Array, StringOps, Strings, compact, trim
from cyclekeras.graph_text.preprocessing.tokens import (
    Tokens,
    spell_entities,
    spell_relations,
    tokenize,
)
from cyclekeras.graph_text.preprocessing.vocabulary import END, FIRST_WORD, Vocabulary
from cyclekeras.graph_text.t5.tokenizer import FIRST_PIECE, UNKNOWN_PIECE, Pieces, UnigramTokenizer

ROLES = 4
"""`roles` holds this times the entity's number, plus 1 in a subject, 2 in a relation, 3 in an
object."""


def serialise(ops: Any, graph: Features, relation_pieces: Array) -> Features:
    """`source` and `roles`, untrimmed. `ops` is NumPy's or Keras's."""
    names = graph["entity_pieces"]
    subjects, objects = (graph[part][..., None] for part in ("subjects", "objects"))
    parts = [
        (ops.take_along_axis(names, subjects, axis=1), ROLES * subjects + 1),
        (relation_pieces, 2),
        (ops.take_along_axis(names, objects, axis=1), ROLES * objects + 3),
    ]
    columns = {
        "source": [pieces for pieces, _ in parts],
        "roles": [0 * pieces + role for pieces, role in parts],
    }
    stated = graph["relations"][..., None] != 0
    rows = {
        name: ops.reshape(ops.where(stated, ops.concatenate(x, -1), 0), (ops.shape(names)[0], -1))
        for name, x in columns.items()
    }
    return {name: compact(ops, row, rows["source"] != 0) for name, row in rows.items()}


class SubwordPreprocessor(Preprocessor):
    """A `Preprocessor` whose generated texts are in pieces."""

    def __init__(
        self, vocabulary: Vocabulary, pieces: Pieces, str_ops: StringOps | None = None
    ) -> None:
        super().__init__(vocabulary, str_ops)
        self._tokenizer = UnigramTokenizer(pieces, self.str_ops)
        self._written = self.str_ops.strings([""] * FIRST_PIECE + list(pieces.spellings))
        self._spoken = vocabulary.spoken

    def encode_graphs(self, triples: Strings) -> tuple[Features, Names]:
        features, nodes = super().encode_graphs(triples)
        ops, entities = self.str_ops.ops, self.str_ops.ops.shape(features["entity_words"])[1]
        pieces = self._phrase_pieces(nodes.strings, nodes.index)
        features["entity_pieces"] = trim(ops, pieces[:, :entities])
        row = serialise(ops, features, trim(ops, pieces[:, entities:]))
        return self._as_int32(features | {name: trim(ops, x) for name, x in row.items()}), nodes

    def relation_pieces(self) -> Array:
        """The piece ids of each known relation's name, by relation id."""
        spelt = spell_relations(self.str_ops, self._relations)
        return self._phrase_pieces(spelt, np.arange(len(spelt))).astype("int32")

    def word_pieces(self) -> Array:
        """The piece ids of each word that texts use, from `FIRST_WORD` on."""
        words = self._words[FIRST_WORD : FIRST_WORD + self._spoken]
        return self._tokenizer.cut(np.append(words, ".")).astype("int32")[: max(1, len(words))]

    def _targets(self, text: Tokens, mentions: Mentions, entities: Names) -> Features:
        names = spell_entities(self.str_ops, entities.strings)
        entity_pieces = self._phrase_pieces(names, entities.index)
        pieces = self._tokenizer.cut(text.words)[text.index]
        marks = np.zeros_like(text.index)
        mention = np.where(mentions.entity < 0, 0, np.cumsum(mentions.starts, axis=1))
        for row, start in np.argwhere(mentions.starts):
            entity, span = mentions.entity[row, start], mention[row] == mention[row, start]
            wording = "".join(text.words[text.index[row, span]]).strip()
            copied = wording.lower() == names[entities.index[row, entity]].lower()
            copied |= UNKNOWN_PIECE in pieces[row, span]
            copied |= UNKNOWN_PIECE in entity_pieces[row, entity]
            marks[row, start] = pointer(2 * entity + (not copied))
            pieces[row, span] *= not copied
        marks[:, -1] = END
        tokens = np.concatenate([marks[..., None], pieces], axis=-1).reshape(len(marks), -1)
        tokens = trim(np, compact(np, tokens, tokens != 0))
        targets = super()._targets(text, mentions, entities)
        return targets | {"pieces": tokens, "entity_pieces": entity_pieces}

    def _phrase_pieces(self, phrases: Strings, index: Array) -> Array:
        ops = self.str_ops.ops
        tokens = tokenize(self.str_ops, phrases)
        pieces = ops.take(self._tokenizer.cut(tokens.words), tokens.index, axis=0)
        pieces = ops.reshape(pieces, (ops.shape(pieces)[0], -1))
        return trim(ops, ops.take(compact(ops, pieces, pieces != 0), index, axis=0))
