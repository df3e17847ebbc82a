"""Labels real texts with graphs, by the reader, the schema's frequencies and a `FactMemory`."""

from typing import NamedTuple

from keras import ops

from cyclekeras.backend import Tensor
from cyclekeras.graph_text.networks.base import MASKED
from cyclekeras.graph_text.preprocessing.features import Features
from cyclekeras.graph_text.preprocessing.preprocessor import pointer
from cyclekeras.graph_text.preprocessing.vocabulary import FIRST_RELATION
from cyclekeras.graph_text.reading.fact_memory import FactMemory
from cyclekeras.graph_text.reading.relation_classifier import (
    FAR_FETCHED,
    GraphDistribution,
    listed,
    mentions_of,
)
from cyclekeras.graph_text.reading.spanning_tree import spanning_tree
from cyclekeras.graph_text.token_ops import count

_PAIR_WEIGHT, _OBJECT_WEIGHT = 3.0, 0.7
_GRAPH_EVIDENCE = 5.0
_RECALLED = 0.45
_FIT_WEIGHT, _WORST_FIT = 2.5, 0.1
_UNRELATED, _FIRST_NATS, _LEAD_NATS, _OFTEN_CHAINED = -6.0, 2.0, 6.2, 0.1
_RARE, _SHARES_RATE = 1e-3, 0.05


class Priors(NamedTuple):
    """What the graphs say of all texts.

    Attributes:
        shares: How common each relation is.
        chained: The share of the triples that are not about their graph's main subject.
        closed: Which relations have so few values that a pair of names is no evidence for them.
    """

    shares: Tensor
    chained: float = 1.0
    closed: Tensor = False


def remember(memory: FactMemory, graph: Features) -> None:
    """Note each fact, and each object's relation. A graph weighs far more than a reading."""
    entities = ops.shape(graph["reader_names"])[1] + 1
    relations = graph["relations"][..., None] == FIRST_RELATION + ops.arange(memory.relations)
    subjects = ops.one_hot(graph["subjects"] + 1, entities) + ops.one_hot(0, entities)
    pairs = subjects[..., None] * ops.one_hot(graph["objects"] + 1, entities)[:, :, None]
    pairs = ops.reshape(pairs, (*ops.shape(pairs)[:2], -1))
    stated = ops.minimum(ops.swapaxes(pairs, 1, 2) @ ops.cast(relations, "float32"), 1.0)
    stated = ops.reshape(stated, (-1, entities, entities, memory.relations))
    evidence = ops.where(ops.arange(entities) > 0, _GRAPH_EVIDENCE, 1.0)[:, None]
    memory.observe(_after_anyone(graph), stated, evidence * ops.max(stated, axis=-1))


def label(
    memory: FactMemory,
    text: Features,
    graphs: GraphDistribution,
    priors: Priors,
    trusted: Tensor | None,
    fit: Tensor | None = None,
) -> Features:
    """For each text the best tree over its entities, and further triples that have good grounds.

    Args:
        graphs: The reader's answer.
        trusted: (texts, 1): the texts whose readings the memory takes in. None leaves it alone.
        fit: (texts, entities, relations): how well each name suits each relation as its object.
    """
    logits, pairs, recalled = (
        ops.stop_gradient(graphs.logits),
        graphs.pairs,
        memory(_after_anyone(text)),
    )
    of_object, recalled = recalled[:, :1, 1:], ops.where(priors.closed, 0.0, recalled[:, 1:, 1:])
    # Unchecked, a few relations would take over from those that resemble them.
    aligned = logits + ops.log((priors.shares + _RARE) / (memory.shares + _RARE))
    aligned += _OBJECT_WEIGHT * ops.log1p(100 * of_object)
    if fit is not None:
        aligned += _FIT_WEIGHT * ops.log(ops.clip(fit, _WORST_FIT, 1.0))[:, None]
    scores = aligned + _PAIR_WEIGHT * ops.log1p(100 * recalled)
    best = ops.max(scores, axis=-1)
    topic = _topic(text, ops.where(pairs, best, _UNRELATED), of_object)
    # Where graphs often have several subjects, any lead would take the others' facts.
    lead = _LEAD_NATS * max(1 - priors.chained / _OFTEN_CHAINED, 0.0) * topic[..., None]
    both = ops.concatenate([best, ops.max(aligned, axis=-1)])
    both += ops.concatenate([lead, lead])
    tree, unaided = ops.split(spanning_tree(both, ops.concatenate([pairs, pairs])), 2)
    if trusted is not None:
        # The fewer the entities, the surer the tree.
        weights = ops.maximum(count(unaided, (1, 2)), 1)[:, None, None] ** -2
        stated = ops.where(unaided[..., None], ops.softmax(aligned), 0.0)
        weights = ops.where(pairs & trusted[..., None], weights, 0.0)
        memory.observe(text["reader_names"], stated, weights)
        given = ops.sum(ops.where(tree[..., None], ops.softmax(scores), 0.0), axis=(0, 1, 2))
        given /= ops.maximum(ops.sum(given), 1)
        memory.shares.assign(memory.shares + _SHARES_RATE * (given - memory.shares))

    chosen = tree[..., None] & (scores == best[..., None])
    chosen |= pairs[..., None] & (logits > 0) & (recalled > _RECALLED)
    # A further mention is for a further fact. Left out, the writers would learn to invent it.
    facts = count(chosen, (1, 3)) + count(chosen, (2, 3))
    spare = count(mentions_of(text["tokens"], text["reader_names"]), 2) > facts
    others = ops.where(pairs[..., None] & ~chosen & (logits > FAR_FETCHED), scores, MASKED)
    chosen |= (
        spare[:, None, :, None]
        & (others == ops.max(others, axis=(1, 3), keepdims=True))
        & (others > MASKED)
    )
    doubtful = tree & (ops.max(recalled, axis=-1) < _RECALLED)
    graph = listed(ops.where(chosen, scores + lead[..., None], MASKED), ops.shape(pairs)[1])
    return graph | {"recalled": ~ops.any(doubtful, axis=(1, 2))[:, None]}


def _topic(text: Features, scores: Tensor, of_object: Tensor) -> Tensor:
    """One-hot: the entity that is the best subject of all the others. It tends to come first."""
    tokens, entities = text["tokens"], ops.shape(scores)[1]
    place = ops.argmax(ops.cast(tokens < 0, "int32"), axis=1)[:, None]
    first = pointer(ops.take_along_axis(tokens, place, axis=1)) == ops.arange(entities)
    prior = ops.cast(first, "float32") - ops.sum(of_object[:, 0], axis=-1)
    mentioned = count(ops.any(mentions_of(tokens, text["reader_names"]), axis=-1), 1)[:, None]
    total = ops.sum(ops.maximum(scores, _UNRELATED), axis=2) + _FIRST_NATS * mentioned * prior
    return ops.one_hot(ops.argmax(total, axis=1), entities)


def _after_anyone(batch: Features) -> Tensor:
    """The names after an empty one, which stands for any subject."""
    return ops.pad(batch["reader_names"], [[0, 0], [1, 0], [0, 0]])
