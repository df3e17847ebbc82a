"""Graph to text: p(text | graph, z)."""

from typing import Any

from keras import ops

from cyclekeras.backend import Seed, Shape, Tensor, as_seed, register
from cyclekeras.conditionals.protocol import conditional
from cyclekeras.decoding import IMPOSSIBLE, Hypotheses, search
from cyclekeras.graph_text.networks.base import HEADS, MASKED, Network, attend, split_heads
from cyclekeras.graph_text.networks.lstm import (
    add_recurrent_kernel,
    forget_bias,
    lstm_step,
    lstm_sweep,
)
from cyclekeras.graph_text.networks.word_embedding import WordEmbedding
from cyclekeras.graph_text.preprocessing.features import Features
from cyclekeras.graph_text.preprocessing.preprocessor import pointer
from cyclekeras.graph_text.preprocessing.vocabulary import END, FIRST_WORD
from cyclekeras.graph_text.writing.coverage import insist_on
from cyclekeras.graph_text.writing.graph_encoder import GraphEncoding

_COUNTED = 4


@register
class TextDecoder(Network):
    """An LSTM that attends to a graph's nodes, and writes a word or copies a whole name.

        p(text | graph, z) = product over t of softmax(words and nodes | tokens before t, graph, z)

    `decoder(encoded, z)`, for a `GraphEncoder`'s output, is a `TextDistribution`. z and the
    root enter at every step, and so does what is still to be mentioned. Attention reads the LSTM's
    state but does not feed it, so that training attends for all steps at once.

    Args:
        words: The number of word ids that it can write.
        latent: The size of z. With 0 there is none.
        words_per_node: A text ends after this many tokens for each entity and triple.

    Example:
        >>> graph = {"entity_words": [[[12], [13]]], "relation_words": [[[11]]]}
        >>> graph |= {"subjects": [[0]], "relations": [[2]], "objects": [[1]]}
        >>> graph = {name: np.array(ids, "int32") for name, ids in graph.items()}
        >>> encoded = ck.layers.GraphEncoder(words=20, relations=3, width=8)(graph)
        >>> tokens = ck.layers.TextDecoder(words=20, width=8)(encoded).mode()
        >>> {-1, -2} <= set(np.ravel(tokens))  # It copies both names.
        True
    """

    def __init__(
        self,
        words: int,
        width: int,
        latent: int = 0,
        heads: int = HEADS,
        words_per_node: int = 8,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.words = words
        self.width = width
        self.latent = latent
        self.heads = heads
        self.words_per_node = words_per_node
        self.embedding = WordEmbedding(words, width, dtype=self.dtype_policy)
        self.counts = self.table(_COUNTED + 1, width, "counts")
        self.context = self.linear(width + latent, 4 * width, forget_bias)
        self.drive = self.linear(width, 4 * width)
        self.kernel = add_recurrent_kernel(self, width, "kernel")
        self.memory = self.linear(width, 3 * width)
        self.query = self.linear(width, width + 2 * heads)
        self.mix_norm = self.norm(width)
        self.mix = self.linear(width, width)
        self.word_scores = self.linear(width, words)
        self.copy_scores = self.linear(width, 2)

    @property
    def output_shape(self) -> Shape:
        return None, None, self.words

    @conditional
    def call(self, encoded: GraphEncoding, z: Tensor | None = None) -> "TextDistribution":
        return TextDistribution(self, encoded, z)


class TextDistribution:
    """The texts that a `TextDecoder` would write for a batch of graphs and z."""

    length_penalty = 1.0

    def __init__(self, decoder: TextDecoder, encoded: GraphEncoding, z: Tensor | None) -> None:
        self._net = net = decoder
        nodes, self._due = encoded["nodes"], encoded["due"]
        self._count = count = ops.shape(self._due)[1]
        self._copyable, self._copy_allowed = nodes[:, :count], encoded["real"][:, None, :count]
        self._leads_to = net.floats(ops.arange(count)[:, None] == encoded["targets"][:, None, :])
        self._padding = net.floats(ops.where(encoded["real"], 0.0, MASKED))[:, None, None]
        keys, values, copy_keys = ops.split(net.memory(nodes), 3, axis=-1)
        self._keys, self._values = split_heads(keys, net.heads), split_heads(values, net.heads)
        self._copy_keys = ops.swapaxes(copy_keys[:, :count], 1, 2) * net.width**-0.5
        context = nodes[:, -1] if z is None else ops.concatenate([nodes[:, -1], net.floats(z)], -1)
        self._context = net.context(context)

    def log_prob(self, text: Features) -> Tensor:
        """The log-probability of each text, whose entities are numbered as the graph's."""
        tokens = text["tokens"]
        before = ops.pad(tokens[:, :-1], [[0, 0], [1, 0]])
        mentions = ops.cumsum(ops.cast(self._points_at(before), "int32"), axis=1)
        inputs = ops.swapaxes(self._inputs(before, mentions > 0), 0, 1)
        drives = self._net.drive(inputs) + self._context
        hidden = lstm_sweep(drives, self._net.kernel, reverse=False, training=True)
        logits = self._logits(ops.swapaxes(hidden, 0, 1), before, mentions > 0)
        classes = ops.where(tokens < 0, self._net.words + pointer(tokens), tokens)
        nll = ops.sparse_categorical_crossentropy(classes, logits, from_logits=True)
        return -ops.sum(ops.where(tokens != 0, nll, 0.0), axis=1)

    def mode(self) -> Tensor:
        """Greedy tokens, (batch, length)."""
        return self.search().tokens[:, 0]

    def sample(self, seed: Seed | None = None) -> Tensor:
        """Sampled tokens, (batch, length)."""
        return self.search(seed=as_seed(seed)).tokens[:, 0]

    def search(self, beams: int = 1, seed: Seed | None = None) -> Hypotheses:
        """Decode texts that name every due node and hold no unknown word."""
        net = self._net
        kernel = net.floats(net.kernel)
        limit = net.words_per_node * ops.sum(ops.cast(self._copy_allowed, "int32"), axis=-1)

        def step(state: Any, last: Tensor, position: Tensor) -> tuple[Tensor, Any]:
            hidden, cell, mentioned = state
            last = self._as_tokens(last)
            mentioned |= self._points_at(last)
            drive = net.drive(self._inputs(last, mentioned)) + self._context[:, None]
            flat = [ops.reshape(x, (-1, x.shape[-1])) for x in (drive, hidden, cell)]
            new = lstm_step(flat[0], flat[1], flat[2], kernel)
            hidden, cell = (ops.reshape(x, ops.shape(hidden)) for x in new[:2])
            log_probs = ops.log_softmax(self._logits(hidden, last, mentioned))
            waiting = self._due[:, None] & ~mentioned
            log_probs = insist_on(waiting, log_probs, limit - position, FIRST_WORD)
            return log_probs, (hidden, cell, mentioned)

        hidden = ops.zeros_like(self._context[:, : net.width])
        start = hidden, ops.cast(hidden, "float32"), ops.zeros_like(self._due)
        steps = net.words_per_node * self._count
        found = search(step, start, steps, END, beams, self.length_penalty, seed)
        return found._replace(tokens=self._as_tokens(found.tokens))

    def _as_tokens(self, classes: Tensor) -> Tensor:
        return ops.where(classes < self._net.words, classes, pointer(classes - self._net.words))

    def _points_at(self, tokens: Tensor) -> Tensor:
        return pointer(tokens)[..., None] == ops.arange(self._count)

    def _inputs(self, last: Tensor, mentioned: Tensor) -> Tensor:
        """The last token, plus the mean and the number of the nodes that are still due."""
        net, waiting = self._net, self._due[:, None] & ~mentioned
        count = ops.minimum(ops.sum(ops.cast(waiting, "int32"), axis=-1), _COUNTED)
        agenda = net.mean_over(waiting, self._copyable) + net.look_up(net.counts, count)
        return net.embedding.text(last, self._copyable) + agenda

    def _logits(self, hidden: Tensor, last: Tensor, mentioned: Tensor) -> Tensor:
        """Words, then copyable nodes. The second axis is steps in training and beams in search."""
        net = self._net
        mentioned = net.floats(mentioned)
        query, gates = ops.split(net.query(hidden), [net.width], axis=-1)
        # Each head leans toward or away from what has been mentioned, and what was just now.
        gates = ops.split(ops.swapaxes(gates, 1, 2)[..., None], 2, axis=1)
        marks = [x @ self._leads_to for x in (mentioned, net.floats(self._points_at(last)))]
        bias = self._padding + gates[0] * marks[0][:, None] + gates[1] * marks[1][:, None]
        read = attend(split_heads(query, net.heads), self._keys, self._values, bias)
        state = net.mix_norm(hidden + read)
        state += ops.relu(net.mix(state))
        fresh, repeated = ops.split(net.copy_scores(state), 2, axis=-1)
        copies = state @ self._copy_keys + fresh + repeated * mentioned
        copies = ops.where(self._copy_allowed, ops.cast(copies, "float32"), IMPOSSIBLE)
        return ops.concatenate([ops.cast(net.word_scores(state), "float32"), copies], axis=-1)
