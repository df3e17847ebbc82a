"""Reads a text in both directions."""

from typing import Any

from keras import ops

from cyclekeras.backend import Tensor, register
from cyclekeras.graph_text.networks.base import MASKED, Network
from cyclekeras.graph_text.networks.lstm import add_recurrent_kernel, forget_bias, lstm_sweep
from cyclekeras.graph_text.networks.word_embedding import WordEmbedding
from cyclekeras.graph_text.preprocessing.features import Features


@register
class BiLSTM(Network):
    """A bidirectional LSTM from (batch, length, width) to the same shape, half from each side.

    `real` (batch, length) marks the positions before the padding, which never affects them.

    Example:
        >>> states = ck.layers.BiLSTM(8)(np.ones((1, 3, 8), "float32"), np.ones((1, 3), bool))
        >>> tuple(states.shape)
        (1, 3, 8)
    """

    def __init__(self, width: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.width = width
        self.drives = [self.linear(width, 2 * width, forget_bias) for _ in range(2)]
        self.kernels = [add_recurrent_kernel(self, width // 2, n) for n in ("forward", "backward")]

    def call(self, inputs: Tensor, real: Tensor, training: bool | None = None) -> Tensor:
        inputs = ops.swapaxes(inputs, 0, 1)
        forward, backward = (drive(inputs) for drive in self.drives)
        # Shut gates hold the backward state at zero through the padding, with no mask in the loop.
        backward += self.floats(ops.where(ops.transpose(real), 0.0, MASKED))[..., None]
        states = [
            lstm_sweep(forward, self.kernels[0], reverse=False, training=training),
            lstm_sweep(backward, self.kernels[1], reverse=True, training=training),
        ]
        return ops.swapaxes(ops.concatenate(states, axis=-1), 0, 1)

    def compute_output_shape(self, inputs_shape: Any) -> Any:
        return inputs_shape


@register
class TextEncoder(Network):
    """Stacked BiLSTMs over a batch of text features (see `Features`).

    Returns `tokens` (batch, length, width), `names` (batch, entities, width), from the entities'
    words alone, and `summary` (batch, width), the mean over the tokens.

    Example:
        >>> text = {"tokens": [[-1, 11, -2, 1]], "entity_words": [[[12], [13]]]}
        >>> text = {name: np.array(ids, "int32") for name, ids in text.items()}
        >>> tuple(ck.layers.TextEncoder(words=20, width=8, depth=1)(text)["names"].shape)
        (1, 2, 8)
    """

    def __init__(self, words: int, width: int, depth: int = 2, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.words = words
        self.width = width
        self.depth = depth
        self.embedding = WordEmbedding(words, width, dtype=self.dtype_policy)
        self.stack = [BiLSTM(width, dtype=self.dtype_policy) for _ in range(depth)]

    def call(self, text: Features, training: bool | None = None) -> dict[str, Tensor]:
        real = text["tokens"] != 0
        names = self.embedding.names(text["entity_words"])
        states = self.embedding.text(text["tokens"], names)
        for layer in self.stack:
            states = layer(states, real, training=training)
        summary = self.mean_over(real[:, None], states)[:, 0]
        return {"tokens": states, "names": names, "summary": summary}
