"""Vectors for words, for names made of words, and for texts that point at names."""

from typing import Any

from keras import ops

from cyclekeras.backend import Tensor, register
from cyclekeras.graph_text.networks.base import Network
from cyclekeras.graph_text.preprocessing.preprocessor import pointer


@register
class WordEmbedding(Network):
    """Embeds word ids, of any shape, with 0 for padding.

    Example:
        >>> tuple(ck.layers.WordEmbedding(words=20, width=8)(np.array([[11, 12, 0]])).shape)
        (1, 3, 8)
    """

    def __init__(self, words: int, width: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.words = words
        self.width = width
        self.vectors = self.table(words, width, "vectors")
        self.mention = self.table(1, width, "mention")

    def call(self, ids: Tensor) -> Tensor:
        return self.look_up(self.vectors, ids)

    def names(self, ids: Tensor) -> Tensor:
        """(batch, names, words) to (batch, names, width): the scaled sum of the words."""
        real = ops.cast(ids != 0, "float32")
        weights = real * ops.rsqrt(ops.maximum(ops.sum(real, axis=-1, keepdims=True), 1))
        vectors = ops.take(self.vectors, ids, axis=0)
        return self.floats(ops.squeeze(ops.matmul(weights[..., None, :], vectors), axis=-2))

    def text(self, tokens: Tensor, nodes: Tensor) -> Tensor:
        """(batch, length) to (batch, length, width). A pointer takes its row of `nodes`."""
        pointing = pointer(tokens)[..., None] == ops.arange(ops.shape(nodes)[1])
        copied = ops.matmul(self.floats(pointing), nodes + self.floats(self.mention))
        return ops.where(tokens[..., None] < 0, copied, self(ops.maximum(tokens, 0)))
