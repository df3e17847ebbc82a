"""What the corpus says of two names, over all its rows. Only training asks it."""

from typing import Any, Self

import keras
import numpy as np
from keras import ops

from cyclekeras.backend import Shape, Tensor, register
from cyclekeras.graph_text.networks.base import Network
from cyclekeras.graph_text.preprocessing.vocabulary import Vocabulary

_SLOTS = 3
_LONGEST_NAME = 64
_MULTIPLIERS = np.random.default_rng(0).integers(1, 2**31, (2, _LONGEST_NAME), dtype="int32")
_KEYS = 2**24 - 3  # A prime that float32 holds exactly.
_FULLEST = 12.0
_DOUBT = 0.1
_KEPT = 0.998
_PAIRS_PER_ENTITY, _MOST_PAIRS = 100, 2**19


@register
class FactMemory(Network):
    """A hash table from an ordered pair of names to running shares of its likeliest relations.

    A fact that many texts state is plain in some of them. Through this table, those texts label the
    others. It holds no name, has a fixed size, and is no part of extraction or of an export.
    `shares` is how often each relation has lately been given to real texts.

    Args:
        rows: The number of pairs that it can hold.
        relations: The size of the schema.
        attributes: How many of those are attributes, whose shares are of the texts.
        width: Of the names' embeddings, by which it knows each relation's kind of object.

    Example:
        >>> memory, names = ck.layers.FactMemory(rows=101, relations=2), np.int32([[[5], [6]]])
        >>> stated = np.zeros((1, 2, 2, 2), "float32")
        >>> stated[0, 0, 1, 1] = 1
        >>> memory.observe(names, stated, weights=0.9 * stated[..., 1])
        >>> np.round(memory(names)[0, 0, 1], 2).tolist() == [0.0, np.float32(0.9)]
        True
    """

    def __init__(
        self, rows: int, relations: int, attributes: int = 0, width: int = 0, **kwargs: Any
    ) -> None:
        super().__init__(**kwargs | {"dtype": "float32"})
        self.rows = rows
        self.relations = relations
        self.attributes = attributes
        self.width = width
        # A row has its pair's key, its total weight, some relations, and the weight of each.
        self.pairs = self.add_weight((rows, 2 + 2 * _SLOTS), "zeros", trainable=False, name="pairs")
        start = keras.initializers.Constant(1 / relations)
        self.shares = self.add_weight((relations,), start, trainable=False, name="shares")
        if attributes:
            options = {"trainable": False, "name": "attribute_shares"}
            self.attribute_shares = self.add_weight((attributes,), start, **options)
        if width:
            # The sum of the embeddings of each relation's objects, and last their number.
            self.kinds = self.add_weight(
                (relations, width + 1), "zeros", trainable=False, name="kinds"
            )

    @classmethod
    def of(cls, vocabulary: Vocabulary, width: int) -> Self:
        """One of the size that a corpus needs."""
        rows = min(_PAIRS_PER_ENTITY * len(vocabulary.entities), _MOST_PAIRS) + 2
        return cls(rows, len(vocabulary.labels), len(vocabulary.attributes), width)

    @property
    def output_shape(self) -> Shape:
        return None, None, None, self.relations

    def call(self, names: Tensor) -> Tensor:
        """(texts, subjects, objects, relations), from 0 to 1, for `reader_names`."""
        place, key = self._address(names)
        total, weights = self._contents(ops.take(self.pairs, place, axis=0), key)
        return weights / (total + _DOUBT)

    def observe(self, names: Tensor, stated: Tensor, weights: Tensor) -> None:
        """Count `stated`, the probabilities of the relations, with a weight for each pair."""
        place, key = self._address(names)
        row, weights = ops.take(self.pairs, place, axis=0), weights[..., None]
        total, known = self._contents(row, key)
        # Old evidence fades, since the reader that gave it was worse.
        fading = _FULLEST / ops.maximum(total + weights, _FULLEST)
        kept, relations = ops.top_k(
            ops.pad((known + weights * stated) * fading, [[0, 0]] * 3 + [[0, _SLOTS]]), _SLOTS
        )
        new = [key, (total + weights) * fading, ops.cast(relations, "float32"), kept]
        # A pair does not displace one with far more evidence. What is not written goes to row 0.
        written = (weights > 0) & ((row[..., :1] == key) | (row[..., 1:2] < 4 * weights))
        places = ops.reshape(ops.where(written, place[..., None], 0), (-1, 1))
        rows = ops.reshape(ops.where(written, ops.concatenate(new, -1), 0.0), (-1, row.shape[-1]))
        self.pairs.assign(ops.scatter_update(self.pairs, places, rows))

    def observe_objects(self, vectors: Tensor, relations: Tensor) -> None:
        """Note the names' embeddings (rows, width) of objects of `relations`, which are one-hot."""
        counted = ops.pad(vectors, [[0, 0], [0, 1]], constant_values=1)
        self.kinds.assign(_KEPT * self.kinds + ops.transpose(relations) @ counted)

    def fit_of(self, vectors: Tensor) -> Tensor:
        """(..., relations): a name's likeness to each one's objects, over theirs to each other."""
        means = self.kinds[:, :-1] / (self.kinds[:, -1:] + 1e-20)
        return (vectors @ ops.transpose(means) + 1e-4) / (ops.sum(means * means, axis=-1) + 1e-4)

    def _address(self, names: Tensor) -> tuple[Tensor, Tensor]:
        """The row of each pair, and the key that tells it from others there. Products wrap."""
        multipliers = ops.convert_to_tensor(_MULTIPLIERS)[:, : ops.shape(names)[2]]
        subjects, objects = ops.unstack(ops.sum(names[:, :, None] * multipliers, -1), 2, axis=-1)
        digest = subjects[:, :, None] + objects[:, None, :]
        key = ops.cast(ops.mod(digest, _KEYS) + 1, "float32")
        return ops.mod(digest, self.rows - 1) + 1, key[..., None]

    def _contents(self, row: Tensor, key: Tensor) -> tuple[Tensor, Tensor]:
        row = ops.where(row[..., :1] == key, row, 0.0)
        number = ops.arange(self.relations, dtype="float32")
        slots = (ops.split(row[..., 2 + slot :: _SLOTS], 2, axis=-1) for slot in range(_SLOTS))
        return row[..., 1:2], sum(ops.where(which == number, w, 0.0) for which, w in slots)
