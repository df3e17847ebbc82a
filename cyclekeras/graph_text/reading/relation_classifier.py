"""Text to graph: p(triples | text, entities)."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import keras
import numpy as np
from keras import ops

from cyclekeras.backend import Seed, Shape, Tensor, as_seed, register
from cyclekeras.backend.noise import uniform_like
from cyclekeras.conditionals.protocol import conditional
from cyclekeras.graph_text.networks.base import MASKED, Network
from cyclekeras.graph_text.preprocessing.features import Features, map_features
from cyclekeras.graph_text.preprocessing.preprocessor import pointer
from cyclekeras.graph_text.preprocessing.vocabulary import FIRST_RELATION, UNKNOWN_RELATION
from cyclekeras.graph_text.reading.text_encoder import TextEncoder

FAR_FETCHED = -4.0  # As a logit: a chance of 2%.


class GraphDistribution(NamedTuple):
    """Independent yes or no for each relation on each ordered pair of entities.

    Attributes:
        logits: (batch, subjects, objects, relations), float32.
        pairs: (batch, subjects, objects), which pairs exist.
        weights: What a true triple of each relation counts in `log_prob`.
        cues: (batch, relations), where there are attributes: the place of each one's best word.
    """

    logits: Tensor
    pairs: Tensor
    weights: Tensor
    cues: Tensor = None

    def log_prob(self, graph: Features) -> Tensor:
        """The log-probability of each graph, whose entities are numbered as the text's.

        A pair that the graph gives `UNKNOWN_RELATION` counts nothing.
        """
        batch, entities, _, relations = ops.shape(self.logits)
        pair = graph["subjects"] * entities + graph["objects"]
        unknown = ops.where(graph["relations"] == UNKNOWN_RELATION, pair, -1)[..., None]
        unknown = ops.any(unknown == ops.arange(entities * entities), axis=1)
        pairs = self.pairs & ~ops.reshape(unknown, (batch, entities, entities))
        pair += ops.arange(batch)[:, None] * entities * entities
        relation = ops.maximum(graph["relations"] - FIRST_RELATION, 0)
        stated = ops.take(self.logits, pair * relations + relation)
        # Every answer is scored as a no, and the few that are a yes are then put right.
        change = ops.softplus(stated) - ops.take(self.weights, relation) * ops.softplus(-stated)
        counts = (graph["relations"] >= FIRST_RELATION) & ops.take(pairs, pair) & (stated > MASKED)
        all_no = ops.where(pairs, ops.sum(ops.softplus(self.logits), axis=-1), 0.0)
        return ops.sum(ops.where(counts, change, 0.0), axis=1) - ops.sum(all_no, axis=(1, 2))

    def sample(self, seed: Seed | None = None) -> Features:
        """A graph in which each triple is drawn on its own, with room for a triple a pair."""
        chance = uniform_like(self.logits, as_seed(seed))
        return self._replace(logits=self.logits - ops.log(chance / (1 - chance))).mode(least=0.5)

    def mode(
        self,
        limit: Tensor | int | None = None,
        least: Tensor | float = 0.0,
        twice: Tensor | None = None,
    ) -> Features:
        """The likely triples, best first, and for each entity at least its likeliest one.

        Args:
            limit: The length of the result. By default there is room for a triple a pair.
            least: No triple has a lower probability than this, even if an entity is left without.
            twice: (batch, entities). These entities get their two likeliest triples, unless the
                second is far-fetched.
        """
        batch, entities, *_ = ops.shape(self.logits)
        logits = ops.where(self.pairs[..., None], ops.stop_gradient(self.logits), MASKED)
        of_pair = ops.max(logits, axis=-1)
        of_entity = ops.maximum(ops.max(of_pair, axis=1), ops.max(of_pair, axis=2))
        if twice is not None:
            both_ways = ops.concatenate([logits, ops.swapaxes(logits, 1, 2)], axis=-1)
            second = ops.top_k(ops.reshape(both_ways, (batch, entities, -1)), 2)[0][..., 1]
            of_entity = ops.where(twice & (second > FAR_FETCHED), second, of_entity)
        bar = ops.minimum(ops.minimum(of_entity[:, :, None], of_entity[:, None, :]), 0.0)
        least = ops.convert_to_tensor(least, "float32")
        bar = ops.maximum(bar, ops.maximum(ops.log(least) - ops.log1p(-least), MASKED))
        logits = ops.where(logits >= bar[..., None], logits, MASKED)
        return listed(logits, entities * entities if limit is None else limit)

    def read(self, claims: Features, schema: Features, threshold: Tensor) -> Features:
        """The `mode` at a threshold, and after it any claimed triples, however unlikely."""
        offered = ops.where(schema["claimed"] == 0, self.logits, MASKED)
        found: Any = self._replace(logits=offered).mode(least=threshold)
        if "relations" not in claims:
            return found
        batch, entities, _, relations = ops.shape(self.logits)
        pair = (ops.arange(batch)[:, None] * entities + claims["subjects"]) * entities
        place = (pair + claims["objects"]) * relations + claims["relations"] - FIRST_RELATION
        rated: Any = claims | {
            "confidence": ops.sigmoid(ops.take(self.logits, ops.maximum(place, 0)))
        }
        both: Any = {name: ops.concatenate([found[name], rated[name]], axis=1) for name in found}
        return both


def loops(values: Tensor) -> Tensor:
    """(batch, entities, relations): the entries of each entity with itself."""
    batch, entities, _, relations = ops.shape(values)
    flat = ops.reshape(values, (batch, -1, relations))
    return ops.take(flat, ops.arange(entities) * (entities + 1), axis=1)


def listed(logits: Tensor, limit: Tensor | int) -> Features:
    """The `limit` best triples of (batch, subjects, objects, relations) that are not `MASKED`."""
    batch, entities, _, relations = ops.shape(logits)
    best, place = ops.top_k(ops.reshape(logits, (batch, -1)), limit)
    parts: Features = {
        "subjects": place // (entities * relations),
        "relations": place % relations + FIRST_RELATION,
        "objects": place // relations % entities,
        "confidence": ops.sigmoid(best),
    }
    return map_features(lambda part: ops.where(best > MASKED, part, 0), parts)


def mentions_of(tokens: Tensor, names: Tensor) -> Tensor:
    """(batch, entities, length): where each entity of `names` (batch, entities, ...) stands."""
    return pointer(tokens)[:, None, :] == ops.arange(ops.shape(names)[1])[:, None]


def distinct_pairs(entities: Tensor) -> Tensor:
    """The ordered pairs of two different entities, of those that a mask (batch, entities) has."""
    number = ops.arange(ops.shape(entities)[1])
    return entities[:, :, None] & entities[:, None, :] & (number[:, None] != number)


@register
class RelationClassifier(Network):
    """Pools each entity's mentions from a `TextEncoder`, and classifies ordered pairs of them.

    Maps a batch of text features to a `GraphDistribution`. A pair may have several relations:

        p(relation | subject, object) = sigmoid(W relu(s + o + s * o)),

    with s and o linear in the two entities. It is the text-to-graph side of Guo et al. (section 9
    of the supplement). It learns what the graphs say of two names more than what a text says, so
    presets use a `RelationMatcher`.

    Args:
        relation_weights: One for each relation: how much its true triples count in training.

    Example:
        >>> text = {"tokens": [[-1, 11, -2, 1]], "entity_words": [[[12], [13]]]}
        >>> text = {name: np.array(ids, "int32") for name, ids in text.items()}
        >>> encoder = ck.layers.TextEncoder(words=20, width=8, depth=1)
        >>> tuple(ck.layers.RelationClassifier(encoder, [1.0] * 5)(text).logits.shape)
        (1, 2, 2, 5)
    """

    def __init__(
        self, encoder: TextEncoder, relation_weights: Sequence[float], **kwargs: Any
    ) -> None:
        super().__init__(**kwargs)
        self.encoder = encoder
        self.relation_weights = [float(weight) for weight in relation_weights]
        width = encoder.width
        self.entity_norm = self.norm(2 * width)
        self.roles = self.linear(2 * width, 2 * width)
        # Nearly every answer is a no, so start there.
        start = keras.initializers.Constant(-np.log(4 * len(relation_weights)))
        self.scores = self.linear(width, len(relation_weights), start)

    @property
    def output_shape(self) -> Shape:
        return None, None, None, len(self.relation_weights)

    @conditional
    def call(self, text: Features, training: bool | None = None) -> GraphDistribution:
        read = self.encoder(text, training=training)
        mentions = mentions_of(text["tokens"], text["entity_words"])
        entities = ops.concatenate([self.mean_over(mentions, read["tokens"]), read["names"]], -1)
        subjects, objects = ops.split(self.roles(self.entity_norm(entities)), 2, axis=-1)
        subjects, objects = subjects[:, :, None], objects[:, None, :]
        logits = self.scores(ops.relu(subjects + objects + subjects * objects))
        pairs = distinct_pairs(text["entity_words"][:, :, 0] != 0)
        weights = ops.convert_to_tensor(np.array(self.relation_weights, "float32"))
        return GraphDistribution(ops.cast(logits, "float32"), pairs, weights)

    def read(self, text: Features, schema: Features, threshold: Tensor) -> Features:
        """As `GraphText.read`. The schema selects among the known relations."""
        logits, _, weights, _ = self(text)
        pairs = distinct_pairs(ops.any(mentions_of(text["tokens"], text["entity_words"]), axis=-1))
        chosen = ops.take(logits, ops.maximum(schema["relations"] - FIRST_RELATION, 0), axis=-1)
        chosen = ops.where(schema["relations"] == UNKNOWN_RELATION, MASKED, chosen)
        return GraphDistribution(chosen, pairs, weights).read(text, schema, threshold)
