"""Graph to text with T5: p(text | graph, z)."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from keras import ops

from cyclekeras.backend import Seed, Tensor, as_seed, register
from cyclekeras.conditionals.protocol import conditional
from cyclekeras.decoding import IMPOSSIBLE, Hypotheses, search
from cyclekeras.graph_text.networks.base import Network
from cyclekeras.graph_text.preprocessing.features import Features
from cyclekeras.graph_text.preprocessing.preprocessor import pointer
from cyclekeras.graph_text.preprocessing.string_ops import compact
from cyclekeras.graph_text.preprocessing.vocabulary import END
from cyclekeras.graph_text.t5.preprocessor import ROLES
from cyclekeras.graph_text.t5.tokenizer import FIRST_SUBWORD, UNKNOWN
from cyclekeras.graph_text.t5.transformer import T5
from cyclekeras.graph_text.writing.coverage import insist_on

_COUNTED = 4


class T5Encoding(Features):
    """Graphs with T5's `states`, and `nodes`: the entities, and last the whole graph."""

    states: Tensor
    nodes: Tensor


@register
class T5Writer(Network):
    """p(text | graph, z) = prod_t p(token_t | earlier tokens, graph, z), by T5.

    T5 reads a graph's triples in a row, and writes subword tokens or copies whole names.
    `writer.distribution(writer.encode(graph), z)` is a `T5TextDistribution`, for the features of
    `t5.preprocessor`. z, and the number of entities still to be mentioned, are added to the
    decoder's input at every step.

    Args:
        spoken: The ids of the subword tokens that it can write, besides those of the graph itself.
        latent: The size of z. With 0 there is none.
        pieces_per_node: A text ends after this many tokens for each entity and triple.
        unit: The typical size of an entry of T5's embeddings. What is added is scaled by it.

    Example, on a tiny untrained T5 and one triple whose parts are the tokens 5, 6 and 7:

        >>> import keras_hub
        >>> t5 = ck.layers.T5(keras_hub.models.T5Backbone(12, 1, 2, 8, 16))
        >>> writer = ck.layers.T5Writer(t5, spoken=[3, 4])
        >>> graph = {"source": [[5, 6, 7]], "roles": [[1, 2, 7]], "relations": [[2]]}
        >>> graph["entity_subwords"] = [[[5], [7]]]
        >>> texts = writer.distribution(writer.encode({k: ops.array(v) for k, v in graph.items()}))
        >>> bool(texts.log_prob({"tokens": ops.array([[-1, 3, -3, 1]])})[0] < 0)
        True
    """

    def __init__(
        self,
        t5: T5,
        spoken: Sequence[int],
        latent: int = 0,
        pieces_per_node: int = 10,
        unit: float = 1.0,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.t5 = t5
        self.spoken = tuple(sorted({*range(FIRST_SUBWORD), *map(int, spoken)}))
        self.latent = latent
        self.pieces_per_node = pieces_per_node
        self.unit = unit
        self.width = width = t5.width
        self.roles = self.table(ROLES, width, "roles", scale=0.3)
        self.marks = self.table(2, width, "marks", scale=0.3)
        self.counts = self.table(_COUNTED + 1, width, "counts", scale=0.05)
        self.style = self.table(max(1, latent), width, "style", scale=0.1)
        self.node_norm, self.state_norm = self.norm(width), self.norm(width)
        self.node_input = self.table(width, width, "node_input", scale=0.1 * width**-0.5)
        self.node_keys = self.linear(width, 2 * width)
        self.mention_scores = self.linear(width, 4)

    def encode(self, graph: Features) -> T5Encoding:
        real, roles = graph["source"] != 0, graph["roles"]
        vectors = self.t5.embed(graph["source"])
        vectors += self.unit * ops.take(self.roles, roles % ROLES, axis=0)
        states = self.t5.encode(vectors, real)
        number = ops.arange(ops.shape(graph["entity_subwords"])[1])
        names = (roles[:, None] // ROLES == number[:, None]) & (roles[:, None] % 2 == 1)
        groups = ops.concatenate([names, real[:, None]], axis=1)
        nodes = self.node_norm(self.mean_over(groups, self.floats(states)))
        return {**graph, "states": states, "nodes": nodes}

    @conditional
    def distribution(self, encoded: T5Encoding, z: Tensor | None = None) -> "T5TextDistribution":
        """The distribution of texts."""
        return T5TextDistribution(self, encoded, z)


class T5TextDistribution:
    """The texts that a `T5Writer` would write for a batch of graphs and z.

    Its classes are the `spoken` subword tokens, the graph's own other ones, the marks that open a
    reworded mention of each entity, and the copies of each entity's name.
    """

    length_penalty = 0.0
    """Ranked by their mean log-probability a token, T5's texts run too long."""

    def __init__(self, writer: T5Writer, encoded: T5Encoding, z: Tensor | None) -> None:
        self._net = net = writer
        source, names = encoded["source"], encoded["entity_subwords"]
        self._decoder = net.t5.decoder(encoded["states"], source != 0)
        self._due, self._count = names[:, :, 0] != 0, ops.shape(names)[1]
        self._triples = encoded["relations"] != 0
        self._spellable = ops.all(names != UNKNOWN, axis=-1)
        self._style = 0.0 if z is None else ops.matmul(z, net.style)[:, None]

        spoken = ops.convert_to_tensor(np.array(net.spoken, "int32"))
        position = ops.arange(ops.shape(source)[1])
        again = (source[:, :, None] == source[:, None]) & (position[:, None] > position)
        fresh = ~ops.any(again, axis=-1) & ops.all(source[..., None] != spoken, axis=-1)
        number = 2 * ops.arange(self._count) + 0 * names[:, :, 0]
        tokens = [spoken + 0 * source[:, :1], source, pointer(number + 1), pointer(number)]
        self._tokens = ops.concatenate(tokens, axis=1)
        self._own_allowed = ops.concatenate([fresh, self._due, self._due], axis=1)[:, None]

        # A mention's logit starts from T5's logit for the first token of the name.
        nodes = encoded["nodes"][:, :-1]
        own = net.t5.output_vectors(ops.concatenate([source, *[names[:, :, 0]] * 2], axis=1))
        self._own_vectors = ops.swapaxes(net.floats(own), 1, 2)
        self._spoken_vectors = ops.transpose(net.floats(net.t5.output_vectors(spoken)))
        keys = ops.concatenate(ops.split(net.node_keys(nodes), 2, axis=-1), axis=1)
        self._node_keys = ops.swapaxes(keys, 1, 2) * net.width**-0.5

        share = ops.cast(names != 0, "float32")
        share /= ops.maximum(ops.sum(share, axis=-1, keepdims=True), 1)
        spelt = ops.sum(share[..., None] * net.t5.embed(names), axis=2)
        self._entities = spelt + net.unit * ops.matmul(ops.cast(nodes, "float32"), net.node_input)

    def log_prob(self, text: Features) -> Tensor:
        """The log-probability of each text's `tokens`, which are `t5.preprocessor`'s `subwords`."""
        tokens = text["tokens"]
        before = ops.pad(tokens[:, :-1], [[0, 0], [1, 0]])
        mentioned = ops.cumsum(ops.cast(self._names(before), "int32"), axis=1) > 0
        logits = self._logits(self._decoder(self._inputs(before, mentioned)), mentioned)
        fits = tokens[..., None] == self._tokens[:, None]
        classes = ops.argmax(ops.cast(fits, "uint8"), axis=-1)
        classes = ops.where(ops.any(fits, axis=-1), classes, UNKNOWN)
        nll = ops.sparse_categorical_crossentropy(classes, logits, from_logits=True)
        return -ops.sum(ops.where(tokens != 0, nll, 0.0), axis=1)

    def mode(self) -> Tensor:
        """Greedy tokens, (batch, length), in which every mention is a copy."""
        return self.search(reword=False).tokens[:, 0]

    def sample(self, seed: Seed | None = None) -> Tensor:
        """Sampled tokens, (batch, length)."""
        return self.search(seed=as_seed(seed)).tokens[:, 0]

    def search(self, beams: int = 1, seed: Seed | None = None, reword: bool = True) -> Hypotheses:
        """Decode texts that mention every entity, as subword ids and `pointer(entity)`.

        A name with a character that T5 lacks is always copied.
        """
        net, nodes = self._net, ops.concatenate([self._due, self._triples], axis=1)
        limit = net.pieces_per_node * ops.sum(ops.cast(nodes, "int32"), axis=1, keepdims=True)
        steps = net.pieces_per_node * ops.shape(nodes)[1]
        rewordable = (self._spellable & reword)[:, None]

        def step(state: Any, last: Tensor, position: Tensor) -> tuple[Tensor, Any]:
            (lineage, mentioned), cache = state
            last = ops.take_along_axis(self._tokens, last, axis=1)
            mentioned |= self._names(last)
            inputs = self._inputs(last, mentioned)
            states, lineage, cache = self._decoder.step(inputs, position, lineage, cache)
            log_probs = ops.log_softmax(self._logits(states, mentioned))
            log_probs = self._keep_mentions_whole(log_probs, last, rewordable, limit - position)
            waiting = self._due[:, None] & ~mentioned
            log_probs = insist_on(waiting, log_probs, limit - position, FIRST_SUBWORD)
            return log_probs, ((lineage, mentioned), cache)

        lineage, cache = self._decoder.start(steps, beams)
        start = lineage, ops.zeros_like(self._due)
        found = search(step, start, steps, END, beams, self.length_penalty, seed, cache)
        flat = ops.reshape(found.tokens, (ops.shape(nodes)[0], -1))
        tokens = ops.reshape(ops.take_along_axis(self._tokens, flat, 1), ops.shape(found.tokens))
        kept = ops.where(tokens < 0, pointer(pointer(tokens) // 2), tokens)
        return found._replace(tokens=compact(ops, kept, ~_opens(tokens)))

    def _names(self, tokens: Tensor) -> Tensor:
        return pointer(tokens)[..., None] // 2 == ops.arange(self._count)

    def _inputs(self, last: Tensor, mentioned: Tensor) -> Tensor:
        net = self._net
        entity = ops.matmul(ops.cast(self._names(last), "float32"), self._entities)
        entity += net.unit * ops.take(net.marks, last % 2, axis=0)
        vectors = ops.where(last[..., None] < 0, entity, net.t5.embed(ops.maximum(last, 0)))
        waiting = ops.sum(ops.cast(self._due[:, None] & ~mentioned, "int32"), axis=-1)
        remaining = ops.take(net.counts, ops.minimum(waiting, _COUNTED), axis=0)
        return vectors + net.unit * (remaining + self._style)

    def _logits(self, states: Tensor, mentioned: Tensor) -> Tensor:
        """The second axis is steps in training and beams in search."""
        net = self._net
        normal, states, mentioned = net.state_norm(states), *map(net.floats, (states, mentioned))
        spoken = ops.matmul(ops.reshape(states, (-1, net.width)), self._spoken_vectors)
        spoken = ops.reshape(spoken, (*ops.shape(states)[:2], len(net.spoken)))
        gates = ops.split(net.mention_scores(normal), 4, axis=-1)
        mentions = ops.concatenate([gates[i] + gates[i + 1] * mentioned for i in (0, 2)], axis=-1)
        mentions += ops.matmul(normal, self._node_keys)
        own = ops.cast(ops.matmul(states, self._own_vectors), "float32")
        before = ops.shape(own)[-1] - 2 * self._count
        own += ops.pad(ops.cast(mentions, "float32"), [[0, 0], [0, 0], [before, 0]])
        own = ops.where(self._own_allowed, own, IMPOSSIBLE)
        return ops.concatenate([ops.cast(spoken, "float32"), own], axis=-1)

    def _keep_mentions_whole(
        self, log_probs: Tensor, last: Tensor, rewordable: Tensor, room: Tensor
    ) -> Tensor:
        """A subword follows each mark. A mark that is barred gives its probability to the copy."""
        count = self._count
        subwords, opens = log_probs[..., : -2 * count], log_probs[..., -2 * count : -count]
        copies = log_probs[..., -count:]
        # Near the limit there is no room to spell a name out.
        rewordable &= room[..., None] > self._net.pieces_per_node
        copies = ops.where(rewordable, copies, ops.logaddexp(copies, opens))
        opens = ops.where(rewordable, opens, IMPOSSIBLE)
        barred = _opens(last)[..., None] & (self._tokens[:, None] < FIRST_SUBWORD)
        return ops.where(barred, IMPOSSIBLE, ops.concatenate([subwords, opens, copies], axis=-1))


def _opens(tokens: Tensor) -> Tensor:
    return (tokens < 0) & (pointer(tokens) % 2 == 1)
