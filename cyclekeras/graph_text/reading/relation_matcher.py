"""Text to graph, for any schema: p(triples | text, entities, the relations' names)."""

from typing import Any

import keras
from keras import ops

from cyclekeras.backend import Shape, Tensor, register
from cyclekeras.conditionals.protocol import conditional
from cyclekeras.graph_text.networks.base import MASKED, Network
from cyclekeras.graph_text.preprocessing.attributes import VALUE
from cyclekeras.graph_text.preprocessing.features import Features
from cyclekeras.graph_text.preprocessing.vocabulary import END, FIRST_WORD, UNKNOWN_RELATION
from cyclekeras.graph_text.reading.pair_layout import LAYOUT_IDS, pair_layout
from cyclekeras.graph_text.reading.relation_classifier import (
    GraphDistribution,
    distinct_pairs,
    loops,
    mentions_of,
)
from cyclekeras.graph_text.reading.rivals import contested

_KEY_WIDTH = 64
# Nearly every answer is a no, unless the sentence has the relation's own words.
_START_LOGIT = -7.0
_MATCH_LOGIT = 10.0
_NEW_LOGIT, _COMMONNESS_COST = 3.0, 0.7
_ONE_WORD_LOGIT, _NO_WORD = 3.0, -10.0


def unit(vectors: Tensor) -> Tensor:
    """Scaled to length 1 along the last axis. Zero stays zero."""
    return vectors * ops.rsqrt(ops.sum(vectors * vectors, axis=-1, keepdims=True) + 1e-4)


@register
class RelationMatcher(Network):
    """Scores each relation on each ordered pair of entities by the meaning of the relation's name.

    `matcher(text, schema)` is a `GraphDistribution`. A word, or a whole mention, takes one position
    of the encoder. Each pair attends to the words that relate it, with weights a, and

        logit(subject, relation, object) = pair . g(name) + c * sum of a[t] cos(word[t], name),

    where `pair` is made of the two entities' states, where they stand and the attended states, and
    `name` and `word` are the encoder's input embeddings. No weight belongs to one relation.
    An attribute is scored on an entity's pair with itself, and by the best of its words too.

    Args:
        encoder: A `PretrainedEncoder` or an `LSTMEncoder`.
        mention_id: The token whose embedding marks a mention.
        stop_id: The token of a full stop.
        temperature: Divides the logits at extraction. A reader that learnt from its own labels is
            too sure of itself.

    Example:
        >>> text = {"tokens": [[-1, 11, -2]], "reader_tokens": [[[0], [5], [0]]]}
        >>> text |= {"reader_names": [[[6], [7]]], "entity_shapes": [[[3], [3]]]}
        >>> text = {name: np.array(ids, "int32") for name, ids in text.items()}
        >>> schema = {"reader_relations": np.array([[5], [8], [9]], "int32")}
        >>> matcher = ck.layers.RelationMatcher(ck.layers.LSTMEncoder(20, 8), width=8)
        >>> tuple(matcher(text, schema).logits.shape)
        (1, 2, 2, 3)
    """

    reads_names = True

    def __init__(
        self,
        encoder: keras.Layer,
        width: int,
        mention_id: int = 1,
        stop_id: int = 2,
        temperature: float = 1.0,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.encoder = encoder
        self.width = width
        self.mention_id = mention_id
        self.stop_id = stop_id
        self.temperature = temperature
        inner = encoder.width
        self.shapes = self.table(FIRST_WORD, inner, "shapes")
        self.layouts = self.table(LAYOUT_IDS, width, "layouts")
        self.gains = self.add_weight((2,), "ones", name="gains")
        self.state_norm = self.norm(inner)
        self.roles = self.linear(2 * inner, 2 * width)
        self.queries = self.linear(inner, 2 * _KEY_WIDTH)
        self.memory = self.linear(inner, _KEY_WIDTH + width)
        self.related = self.linear(width, 1)
        self.name_hidden = self.linear(inner, inner)
        self.name_scores = self.linear(2 * inner, width + 1)

    @property
    def output_shape(self) -> Shape:
        return None, None, None, None

    def pooled(self, ids: Tensor) -> Tensor:
        """The embedding of a word or a name, from the ids of its subwords on the last axis."""
        count = ops.sum(self.floats(ids != 0), axis=-1, keepdims=True)
        return ops.sum(self.encoder.embed(ids), axis=-2) * ops.rsqrt(ops.maximum(count, 1))

    @conditional
    def call(
        self, text: Features, schema: Features, training: bool | None = None
    ) -> GraphDistribution:
        tokens, shapes = text["tokens"], text["entity_shapes"]
        mentions = mentions_of(tokens, shapes)
        words, names = self.pooled(text["reader_tokens"]), self.pooled(text["reader_names"])
        marked = (names + self.encoder.embed(ops.array([self.mention_id]))) * 0.5**0.5
        inputs = words + ops.swapaxes(self.floats(mentions), 1, 2) @ marked
        states = self.state_norm(self.encoder(inputs, tokens != 0, training=training))

        entities = self.mean_over(mentions, states)
        kinds = unit(names) * self.encoder.width**0.5 + self.look_up(self.shapes, shapes[:, :, 0])
        subjects, objects = ops.split(self.roles(ops.concatenate([entities, kinds], -1)), 2, -1)
        subjects, objects = subjects[:, :, None], objects[:, None, :]
        layout = pair_layout(mentions, text["reader_tokens"][:, :, 0] == self.stop_id)
        keys, values = ops.split(self.memory(states), [_KEY_WIDTH], axis=-1)
        attention = self._attention(entities, keys, layout.between, tokens > 0)
        pairs = subjects + objects + subjects * objects
        placed = ops.sum(ops.one_hot(layout.ids, LAYOUT_IDS, dtype=self.compute_dtype), axis=-2)
        pairs += ops.reshape(
            ops.reshape(placed, (-1, LAYOUT_IDS)) @ self.floats(self.layouts), ops.shape(pairs)
        )
        pairs = ops.relu(pairs + ops.reshape(attention @ values, ops.shape(pairs)))

        relations = unit(self.pooled(schema["reader_relations"]))
        scaled = relations * self.encoder.width**0.5
        described = ops.concatenate([scaled, ops.relu(self.name_hidden(scaled))], axis=-1)
        weights, bias = ops.split(self.name_scores(described), [self.width], axis=-1)
        # One product gives both terms, and the array of all logits is touched once.
        attended = ops.reshape(attention @ unit(words), (-1, self.encoder.width))
        left = [ops.reshape(pairs, (-1, self.width)), attended]
        right = [weights * self.width**-0.5, relations * _MATCH_LOGIT * self.gains[0]]
        by_relation = ops.transpose(ops.concatenate(right, -1))
        logits = ops.concatenate(left, -1) @ by_relation
        logits = (
            ops.cast(logits + self.related(left[0]) + bias[:, 0] * 0.1, "float32") + _START_LOGIT
        )
        logits = ops.reshape(logits, (*ops.shape(layout.ids)[:3], -1))
        named = ops.any(mentions, axis=-1)
        pairs, cues = distinct_pairs(named), None
        if "attributes" in schema:
            by_word = ops.concatenate([ops.relu(values), unit(words)], -1) @ by_relation
            by_word = ops.where(tokens[..., None] > END, ops.cast(by_word, "float32"), _NO_WORD)
            cues = ops.cast(ops.argmax(by_word, axis=1), "int32")
            own = loops(ops.reshape(attention, ops.shape(layout.between)))
            logits += self._best_word(own, by_word)[:, :, None]
            same = ops.eye(ops.shape(named)[1], dtype="bool")
            fits = same[..., None] == ops.any(schema["attributes"] == VALUE, axis=-1)
            logits, pairs = ops.where(fits, logits, MASKED), named[:, None] & named[..., None]
        return GraphDistribution(logits, pairs, ops.ones_like(bias[:, 0], "float32"), cues)

    def read(self, text: Features, schema: Features, threshold: Tensor) -> Features:
        """As `GraphText.read`."""
        graphs = self(text, schema)
        # Training has sharpened its own relations, and self-training most of all the common ones.
        known = -_COMMONNESS_COST * (self.temperature > 1) * schema["commonness"]
        logits = graphs.logits + ops.where(
            schema["relations"] == UNKNOWN_RELATION, _NEW_LOGIT, known
        )
        logits = contested(graphs._replace(logits=logits), schema) / self.temperature
        return graphs._replace(logits=logits).read(text, schema, threshold)

    def _best_word(self, attention: Tensor, scores: Tensor) -> Tensor:
        """A soft maximum over an entity's words, since each of its attributes has its own."""
        top = ops.stop_gradient(ops.max(scores, axis=1, keepdims=True))
        return (
            ops.log(ops.cast(attention, "float32") @ ops.exp(scores - top) + 1e-9)
            + top
            + _ONE_WORD_LOGIT
        )

    def _attention(self, entities: Tensor, keys: Tensor, between: Tensor, words: Tensor) -> Tensor:
        """(texts, pairs, length). It starts out on the words between the two mentions."""
        keys = ops.swapaxes(keys, 1, 2) * _KEY_WIDTH**-0.5
        subjects, objects = (query @ keys for query in ops.split(self.queries(entities), 2, -1))
        subjects += self.floats(ops.where(words, 0.0, MASKED))[:, None]
        scores = subjects[:, :, None] + objects[:, None, :] + self.gains[1] * self.floats(between)
        return ops.reshape(ops.softmax(scores), (ops.shape(words)[0], -1, ops.shape(words)[1]))
