"""Labels real texts with the values that they express without spelling them."""

from collections.abc import Sequence

import numpy as np
from keras import ops

from cyclekeras.backend import Tensor
from cyclekeras.graph_text.networks.base import MASKED
from cyclekeras.graph_text.preprocessing.features import Features
from cyclekeras.graph_text.preprocessing.vocabulary import FIRST_RELATION, Attribute
from cyclekeras.graph_text.reading.fact_memory import FactMemory
from cyclekeras.graph_text.reading.relation_classifier import GraphDistribution, loops

_GAIN, _MOST_NATS, _RATE = 8.0, 4.0, 0.05
_RECALLED, _RECALLED_NATS = 0.9, 3.0
_LIKENESS_NATS, _USUAL_LIKENESS = 8.0, 0.4


class AttributeLabels:
    """Gives each text at most one value of each relation, and each value as often as the graphs."""

    def __init__(self, relations: Sequence[str], attributes: Sequence[Attribute]) -> None:
        self._first = len(relations)
        owners = np.array([relations.index(a.relation) for a in attributes], "int32")
        self._relations = np.unique(owners)
        own = self._first + np.arange(len(attributes), dtype="int32")
        self.keywords = np.where([attribute.denies for attribute in attributes], owners, own)
        """For each attribute, the place in the schema of its name without any denial."""
        self._groups = self._relations[:, None, None] == owners
        self._shares = np.array([attribute.share for attribute in attributes], "float32")

    def __call__(
        self,
        memory: FactMemory,
        text: Features,
        graphs: GraphDistribution,
        spelt: Features,
        likeness: Tensor,
        training: bool,
    ) -> Features:
        """A loop or padding for each relation. Where `spelt` has the relation, padding.

        Args:
            likeness: (texts, attributes): the best cosine of a word with each one's `keywords`.
                It ties the labels to the words, since any texts would do to match a frequency.
        """
        first, count = self._first, len(self._shares)
        logits = ops.where(graphs.pairs[..., None], graphs.logits[..., first:], MASKED)
        recalled = loops(memory(text["reader_names"])[..., first:]) > _RECALLED
        # A value that lately has been given too seldom gets the next likeliest texts too.
        lack = _GAIN * ops.log(self._shares / (memory.attribute_shares + 1e-6))
        scores = loops(ops.stop_gradient(logits)) + ops.clip(lack, -_MOST_NATS, _MOST_NATS)
        scores += _RECALLED_NATS * ops.cast(recalled, "float32")
        scores += _LIKENESS_NATS * (likeness[:, None] - _USUAL_LIKENESS)
        scores = ops.where(self._groups, scores[:, None], MASKED)
        scores = ops.reshape(scores, (ops.shape(scores)[0], len(self._groups), -1))
        stated = ops.any(spelt["relations"][..., None] == FIRST_RELATION + self._relations, axis=1)
        chosen = (ops.max(scores, axis=-1) > 0) & ~stated
        best = ops.cast(ops.argmax(scores, axis=-1), "int32")
        if training:
            given = ops.one_hot(best % count, count) * ops.cast(chosen, "float32")[..., None]
            change = ops.mean(ops.sum(given, axis=1), axis=0) - memory.attribute_shares
            memory.attribute_shares.assign(memory.attribute_shares + _RATE * change)
        subjects = ops.where(chosen, best // count, 0)
        relations = ops.where(chosen, FIRST_RELATION + first + best % count, 0)
        return {"subjects": subjects, "relations": relations, "objects": subjects}


def cues_of(pair: Features, graphs: GraphDistribution, stop_id: int) -> Features:
    """Each attribute's phrase starts after the last mention or full stop before its best word."""
    places = ops.maximum(pair["relations"] - FIRST_RELATION, 0)
    word = ops.take_along_axis(graphs.cues, places, axis=1)[..., None]
    after = ops.arange(ops.shape(pair["tokens"])[1]) + 1
    ends = (pair["tokens"] < 0) | (pair["reader_tokens"][..., 0] == stop_id)
    return {"cues": ops.max(ops.where(ends[:, None] & (after <= word), after, 0), axis=-1)}
