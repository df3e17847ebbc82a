"""The encoder that needs no download."""

from typing import Any

from keras import ops

from cyclekeras.backend import Tensor, register
from cyclekeras.graph_text.networks.base import Network
from cyclekeras.graph_text.reading.text_encoder import BiLSTM


@register
class LSTMEncoder(Network):
    """What a `RelationMatcher` reads with in place of a `PretrainedEncoder`.

    Args:
        subwords: The number of ids that `embed` takes.

    Example:
        >>> encoder = ck.layers.LSTMEncoder(subwords=20, width=8)
        >>> tuple(encoder(encoder.embed(np.array([[3, 4, 0]])), np.array([[1, 1, 0]], bool)).shape)
        (1, 3, 8)
    """

    def __init__(self, subwords: int, width: int, depth: int = 2, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.subwords = subwords
        self.width = width
        self.depth = depth
        self.vectors = self.table(subwords, width, "vectors", scale=1.0)
        self.stack = [BiLSTM(width, dtype=self.dtype_policy) for _ in range(depth)]

    def embed(self, ids: Tensor) -> Tensor:
        """The vector of each id, and zeros for 0."""
        return self.look_up(self.vectors, ids) * self.floats(ids != 0)[..., None]

    def call(self, vectors: Tensor, real: Tensor, training: bool | None = None) -> Tensor:
        for layer in self.stack:
            vectors = layer(vectors, real, training=training)
        return ops.cast(vectors, self.compute_dtype)
