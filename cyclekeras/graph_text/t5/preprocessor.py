"""Adds what T5 reads and writes to the `Features`.

- `entity_subwords` (rows, entities, subwords): the subword tokens of each entity's name.
- `source`, `roles` (graphs, length): the triples in a row, and what each token belongs to.
- `subwords` (texts, length), in training: the text. A mention that is the entity's name is the one
  token `pointer(2 * entity)`. Any other is spelt out, after the mark `pointer(2 * entity + 1)`.
"""

import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np

from cyclekeras.graph_text.preprocessing.features import Features, map_features
from cyclekeras.graph_text.preprocessing.linker import Mentions
from cyclekeras.graph_text.preprocessing.preprocessor import Names, Preprocessor, pointer
from cyclekeras.graph_text.preprocessing.string_ops import (
    Array,
    StringOps,
    Strings,
    compact,
    pad_rows,
    trim,
)
from cyclekeras.graph_text.preprocessing.tokens import (
    Tokens,
    spell_entities,
    spell_relations,
    tokenize,
)
from cyclekeras.graph_text.preprocessing.vocabulary import END, FIRST_WORD, Vocabulary
from cyclekeras.graph_text.t5.tokenizer import (
    FIRST_SUBWORD,
    UNKNOWN,
    SubwordVocabulary,
    UnigramTokenizer,
)

ROLES = 4
"""`roles` holds this times the entity's number, plus 1 in a subject, 2 in a relation, 3 in an
object."""


def linearise(ops: Any, graph: Features, relation_subwords: Array) -> Features:
    """`source` and `roles`, untrimmed. `ops` is NumPy's or Keras's."""
    names = graph["entity_subwords"]
    subjects, objects = (graph[part][..., None] for part in ("subjects", "objects"))
    parts = [
        (ops.take_along_axis(names, subjects, axis=1), ROLES * subjects + 1),
        (relation_subwords, 2),
        (ops.take_along_axis(names, objects, axis=1), ROLES * objects + 3),
    ]
    columns = {
        "source": [ids for ids, _ in parts],
        "roles": [0 * ids + role for ids, role in parts],
    }
    stated = graph["relations"][..., None] != 0
    rows = {
        name: ops.reshape(ops.where(stated, ops.concatenate(x, -1), 0), (ops.shape(names)[0], -1))
        for name, x in columns.items()
    }
    source, roles = (compact(ops, row, rows["source"] != 0) for row in rows.values())
    return {"source": source, "roles": roles}


class SubwordPreprocessor(Preprocessor):
    """A `Preprocessor` whose generated texts are in subword tokens."""

    copies_relations = False

    def __init__(
        self, vocabulary: Vocabulary, subwords: SubwordVocabulary, str_ops: StringOps | None = None
    ) -> None:
        super().__init__(vocabulary, str_ops)
        self._tokenizer = UnigramTokenizer(subwords, self.str_ops)
        self._written = self.str_ops.strings([""] * FIRST_SUBWORD + list(subwords.spellings))
        self._spoken = vocabulary.spoken

    def encode_graphs(self, triples: Strings) -> tuple[Features, Names]:
        features, nodes = super().encode_graphs(triples)
        ops, entities = self.str_ops.ops, self.str_ops.ops.shape(features["entity_words"])[1]
        subwords = self._name_subwords(*nodes)
        features["entity_subwords"] = trim(ops, subwords[:, :entities])
        row = linearise(ops, features, trim(ops, subwords[:, entities:]))
        return self._as_int32(features | map_features(lambda x: trim(ops, x), row)), nodes

    def relation_subwords(self) -> Array:
        """The subword tokens of each known relation's name, by relation id."""
        spelt = spell_relations(self.str_ops, self._relations)
        return self._name_subwords(spelt, np.arange(len(spelt))).astype("int32")

    def word_subwords(self) -> Array:
        """The subword tokens of each word that texts use, from `FIRST_WORD` on."""
        words = self._words[FIRST_WORD : FIRST_WORD + self._spoken]
        ids = self._tokenizer.encode(np.append(words, ".")[:, None])
        return ids.astype("int32")[: max(1, len(words))]

    def split_at_words(self, ids: Sequence[int]) -> Array:
        """By id, a row with the token or, for one of `ids` that spans words, their tokens."""
        spellings = self._written[list(ids)]
        words = self.str_ops.take(*tokenize(self.str_ops, spellings))
        rest = self.str_ops.join(words[:, 1:])
        words[:, 0] = [*map(str.removesuffix, spellings, rest)]
        parts = self._tokenizer.encode(words)
        table = np.zeros((len(self._written), parts.shape[1]), "int32")
        table[:, 0] = np.arange(len(table))
        table[np.array(ids)[rest != ""]] = parts[rest != ""]
        return table

    def _targets(self, text: Tokens, mentions: Mentions, entities: Names) -> Features:
        names = spell_entities(self.str_ops, entities.strings)
        name_subwords = self._name_subwords(names, entities.index)
        texts = [*map(_spans, text.words[text.index], mentions.entity, mentions.starts)]
        # No token may reach across the edge of a mention, so each span is tokenised alone.
        distinct = [*{words: None for spans in texts for _, words in spans}]
        ids = self._tokenizer.encode(self._tokenizer.pre_tokenize(pad_rows(distinct, "", object)))
        subwords = {words: row[row > 0].tolist() for words, row in zip(distinct, ids, strict=True)}

        def tokens_of(row: int, entity: int, words: tuple[str, ...]) -> list[int]:
            if entity < 0:
                return subwords[words]
            copied = "".join(words).strip().lower() == names[entities.index[row, entity]].lower()
            if copied or UNKNOWN in subwords[words] or UNKNOWN in name_subwords[row, entity]:
                return [pointer(2 * entity)]
            return [pointer(2 * entity + 1), *subwords[words]]

        rows = [
            [token for span in spans for token in tokens_of(row, *span)] + [END]
            for row, spans in enumerate(texts)
        ]
        targets = super()._targets(text, mentions, entities)
        return targets | {"subwords": pad_rows(rows, 0, "int32"), "entity_subwords": name_subwords}

    def _name_subwords(self, names: Strings, index: Array) -> Array:
        ops, ids = self.str_ops.ops, self._tokenizer.tokenize(names)
        # Normalisation can leave nothing of a name, which must still be copied.
        first = (names != "")[:, None] & (ops.arange(ops.shape(ids)[1]) == 0)
        return trim(ops, ops.take(ops.where(first, ops.maximum(ids, UNKNOWN), ids), index, axis=0))


def _spans(words: Strings, entity: Array, starts: Array) -> list[tuple[int, tuple[str, ...]]]:
    """A text's mentions and what lies between them, each as its entity, or -1, and its words."""
    edges = np.flatnonzero(starts[1:] | (entity[1:] != entity[:-1])) + 1
    return [
        (entity[start], tuple(filter(None, words[start:end])))
        for start, end in itertools.pairwise([0, *edges, len(words)])
    ]
