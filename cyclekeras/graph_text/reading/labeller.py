"""Gives real texts their graphs in training, and says which of those to learn from."""

from typing import Any

import numpy as np
from keras import ops

from cyclekeras.backend import Tensor
from cyclekeras.graph_text import token_ops
from cyclekeras.graph_text.preprocessing.features import Features, map_features
from cyclekeras.graph_text.preprocessing.vocabulary import (
    FIRST_RELATION,
    UNKNOWN_RELATION,
)
from cyclekeras.graph_text.reading import augmentation, pseudo_labels
from cyclekeras.graph_text.reading.attribute_labels import AttributeLabels, cues_of
from cyclekeras.graph_text.reading.relation_classifier import (
    GraphDistribution,
    distinct_pairs,
    mentions_of,
)
from cyclekeras.graph_text.reading.relation_matcher import unit
from cyclekeras.graph_text.token_ops import count
from cyclekeras.training.schedule import Schedule

# The reader starts on generated texts, and then takes on real ones with ever more entities.
_MOST_ENTITIES = Schedule([(0.12, 1), (0.12, 3), (0.45, 8), (0.5, 100)])
_NO_FIT, _FAIR_FIT = 0.2, 0.35


class Labeller:
    """The middle of a `GraphText`'s x-cycle, where its reader is a `RelationMatcher`."""

    def __init__(self, model: Any) -> None:
        self.model, vocabulary, preprocessor = model, model.vocabulary, model.preprocessor
        self._lexicon = preprocessor.lexicon
        self._denials = self._lexicon.ids(model.denials) if model.denials else None
        schema = preprocessor.encode_relations(preprocessor.str_ops.strings(vocabulary.labels))
        self._schema: Features = {"reader_relations": schema["reader_relations"]}
        self._size, attributes = len(vocabulary.labels), vocabulary.attributes
        counts = np.pad(np.array(vocabulary.relation_counts, "float32"), (0, len(attributes)))
        shares = counts / max(counts.sum(), 1)
        closed = np.isin(vocabulary.labels, [attribute.relation for attribute in attributes])
        self._priors = pseudo_labels.Priors(shares, vocabulary.chained, closed)
        self._attribute_labels = None
        if attributes:
            self._schema["attributes"] = schema["attributes"]
            self._attribute_labels = AttributeLabels(vocabulary.relations, attributes)
            before = FIRST_RELATION + len(vocabulary.relations)
            self._is_denial = np.pad([attribute.denies for attribute in attributes], (before, 0))

    def remember(self, graph: Features) -> None:
        """Take note of a batch of graphs."""
        memory, names = self.model.memory, self._vectors(graph["reader_names"])
        pseudo_labels.remember(memory, graph)
        if memory.width:
            objects = ops.take_along_axis(names, graph["objects"][..., None], axis=1)
            relations = ops.reshape(graph["relations"], (-1, 1)) - FIRST_RELATION
            stated = ops.cast(relations == ops.arange(self._size), "float32")
            memory.observe_objects(ops.reshape(objects, (-1, memory.width)), stated)

    def label(self, text: Features, training: bool) -> Features:
        """The graph of each real text."""
        memory, graphs = self.model.memory, self._reading(text)
        trusted = self._is_begun(2) & ~self._denies(text) if training else None
        pairs = graphs._replace(pairs=distinct_pairs(ops.any(graphs.pairs, axis=1)))
        graph: Any = pseudo_labels.label(
            memory, text, pairs, self._priors, trusted, self._fit(text)
        )
        if self._attribute_labels:
            names = self._schema["reader_relations"][self._attribute_labels.keywords]
            cosines = self._vectors(text["reader_tokens"]) @ ops.transpose(self._vectors(names))
            likeness = ops.max(cosines, axis=1)
            loops: Any = self._attribute_labels(memory, text, graphs, graph, likeness, training)
            graph |= {name: ops.concatenate([graph[name], loops[name]], axis=1) for name in loops}
            graph |= cues_of(text | graph, graphs, self.model.classifier.stop_id)
        return graph

    def cues(self, pair: Features) -> Features:
        """Where the text of each pair expresses its attributes."""
        if not self._attribute_labels:
            return {}
        return cues_of(pair, self._reading(pair), self.model.classifier.stop_id)

    def _trusted(self, real: Features, usual_triples: Tensor) -> Features:
        """The part of the labels that is worth learning from, as yet."""
        entities = count(ops.any(mentions_of(real["tokens"], real["reader_names"]), axis=-1), 1)
        ready = real["recalled"] | self._is_begun(entities[:, None])
        # Many names in a raw text have no relation in the schema, so only its best triples count.
        relations = real["relations"]
        rank = ops.cast(ops.arange(ops.shape(relations)[1]), "float32")
        spelt = real["subjects"] != real["objects"]
        doubtful = (real["listed"] == 0) & spelt & (rank > usual_triples + 0.5)
        denies = self._denies(real)
        if self._attribute_labels:
            denies &= ~ops.any(ops.take(self._is_denial, relations), axis=1, keepdims=True)
        places = real["objects"] * self._size + ops.maximum(relations - FIRST_RELATION, 0)
        fit = ops.reshape(self._fit(real), (ops.shape(places)[0], -1))
        fit = ops.where(spelt & ~real["recalled"], ops.take_along_axis(fit, places, 1), 1.0)
        relations = ops.where(doubtful | (fit < _FAIR_FIT), UNKNOWN_RELATION, relations)
        real = real | {"relations": ops.where(fit < _NO_FIT, 0, relations)}
        return augmentation.emptied(real, denies | ~ready)

    def _reading(self, text: Features) -> GraphDistribution:
        schema = map_features(ops.convert_to_tensor, self._schema)
        return self.model.classifier(text, schema, training=False)

    def _fit(self, text: Features) -> Tensor:
        """How well each name suits each relation. A listed one is known to have a relation."""
        memory, names = self.model.memory, self._vectors(text["reader_names"])
        fit = memory.fit_of(names) if memory.width else ops.ones((self._size,)) + 0 * names[..., :1]
        return ops.where(text["listed"][..., None] > 0, 1.0, fit)

    def _vectors(self, subwords: Tensor) -> Tensor:
        """Embeddings of length 1, which get no gradient."""
        pooled = self.model.classifier.pooled(ops.convert_to_tensor(subwords))
        return unit(ops.cast(ops.stop_gradient(pooled), "float32"))

    def _is_begun(self, entities: Tensor) -> Tensor:
        return ops.cast(entities, "float32") <= _MOST_ENTITIES(self.model.progress)

    def _denies(self, text: Features) -> Tensor:
        """(texts, 1). No tree fits a text that may deny one of its facts."""
        nothing = ops.zeros_like(text["tokens"])
        if self._denials is None:
            return nothing[:, :1] > 0
        marks = np.ones(len(self._denials), "int32")
        found = token_ops.replace_phrases(text["tokens"], self._denials[None], marks, nothing)
        return ops.any(found > 0, axis=1, keepdims=True)
