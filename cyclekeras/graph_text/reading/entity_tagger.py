"""Finds the names in a text: p(mentions | words)."""

from typing import Any, NamedTuple

from keras import ops

from cyclekeras.backend import Seed, Shape, Tensor, as_seed, register, tfd
from cyclekeras.conditionals.protocol import conditional
from cyclekeras.graph_text.networks.base import Network
from cyclekeras.graph_text.networks.word_embedding import WordEmbedding
from cyclekeras.graph_text.preprocessing.gazetteer import TAGS
from cyclekeras.graph_text.reading.text_encoder import BiLSTM


class TagDistribution(NamedTuple):
    """For each word, independently: is it outside a name, the start of one, or further in?"""

    logits: Tensor
    real: Tensor

    def log_prob(self, tags: Tensor) -> Tensor:
        """The log-probability of each text's tags, which are those of `preprocessing.gazetteer`."""
        right = self.real[..., None] & (tags[..., None] == ops.arange(TAGS))
        return ops.sum(ops.where(right, ops.log_softmax(self.logits), 0.0), axis=(1, 2))

    def sample(self, seed: Seed | None = None) -> Tensor:
        """Tags drawn for each word on its own."""
        return ops.where(self.real, tfd.Categorical(self.logits).sample(seed=as_seed(seed)), 0)

    def mode(self) -> Tensor:
        """The likeliest tags, (batch, length)."""
        return ops.where(self.real, ops.cast(ops.argmax(self.logits, axis=-1), "int32"), 0)


@register
class EntityTagger(Network):
    """A BiLSTM from word ids (batch, length), padded with 0, to a `TagDistribution`.

    Args:
        context: The width of further vectors for the words, such as a pretrained encoder's states.

    Example:
        >>> tags = ck.layers.EntityTagger(words=20, width=8)(np.array([[11, 12, 0]]))
        >>> tuple(tags.mode().shape)
        (1, 3)
    """

    def __init__(self, words: int, width: int, context: int = 0, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.words = words
        self.width = width
        self.context = context
        self.from_context = self.linear(context, width) if context else None
        self.embedding = WordEmbedding(words, width, dtype=self.dtype_policy)
        self.reader = BiLSTM(width, dtype=self.dtype_policy)
        self.scores = self.linear(width, TAGS)

    @property
    def output_shape(self) -> Shape:
        return None, None, TAGS

    @conditional
    def call(
        self, ids: Tensor, context: Tensor | None = None, training: bool | None = None
    ) -> TagDistribution:
        vectors = self.embedding(ids)
        if self.from_context is not None:
            vectors += self.from_context(context)
        states = vectors + self.reader(vectors, ids != 0, training=training)
        return TagDistribution(ops.cast(self.scores(states), "float32"), ids != 0)
