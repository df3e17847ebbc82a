"""How a `RelationClassifier` learns: from generated texts alone, as in the paper."""

from typing import Any

from keras import ops

from cyclekeras.backend import Seed, Tensor
from cyclekeras.graph_text import token_ops
from cyclekeras.graph_text.preprocessing.features import Features
from cyclekeras.graph_text.reading.relation_classifier import mentions_of


class PlainCycle:
    """The reader's side of a `GraphText`'s step. `SelfTraining` documents the methods."""

    def __init__(self, model: Any) -> None:
        self.model = model

    def label(self, text: Features, training: bool) -> Features:
        mentions = mentions_of(text["tokens"], text["entity_words"])
        # A second mention is for a second fact. Left out, the writers would learn to invent it.
        twice = ops.sum(ops.cast(mentions, "int32"), axis=-1) > 1
        return self.model.classifier(text, training=False).mode(ops.shape(twice)[1], twice=twice)

    def cues(self, pair: Features) -> Features:
        return {}

    def remember(self, graph: Features) -> None:
        """The classifier's own weights do that."""

    def plain_text(self, graph: Features, seed: Seed) -> Tensor:
        return token_ops.rule_based(graph, 3 * ops.shape(graph["relations"])[1] + 1)

    def loss(self, written: Features | None, real: Features, seed: Seed, training: bool) -> Tensor:
        model, text = self.model, real
        if written:
            text = written | {"tokens": token_ops.spell_out_relations(written["tokens"], written)}
        rate, shapes = model.name_dropout * training, model.preprocessor.word_shapes
        text = text | {
            "entity_words": token_ops.forget_names(text["entity_words"], shapes, rate, seed)
        }
        return -ops.sum(model.classifier(text, training=training).log_prob(text))
