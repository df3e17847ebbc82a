"""How a `RelationMatcher` learns without pairs: from generated texts, and its own readings."""

from typing import Any

import numpy as np
from keras import ops

from cyclekeras.backend import Seed, Tensor, split_seed
from cyclekeras.graph_text import token_ops
from cyclekeras.graph_text.preprocessing.features import Features, map_features
from cyclekeras.graph_text.preprocessing.string_ops import trim
from cyclekeras.graph_text.preprocessing.vocabulary import (
    END,
    FIRST_RELATION,
    FIRST_WORD,
    UNKNOWN_RELATION,
)
from cyclekeras.graph_text.reading import augmentation, pseudo_labels, templates
from cyclekeras.graph_text.reading.attribute_labels import AttributeLabels
from cyclekeras.graph_text.reading.relation_classifier import (
    GraphDistribution,
    distinct_pairs,
    mentions_of,
)
from cyclekeras.graph_text.reading.relation_matcher import unit
from cyclekeras.graph_text.token_ops import chance, count, draw_from, padded_alike, uniform
from cyclekeras.training.schedule import Schedule

# The reader starts on generated texts, and then takes on real ones with ever more entities.
_MOST_ENTITIES = Schedule([(0.12, 1), (0.12, 3), (0.45, 8), (0.5, 100)])
# The shares of names, of texts and of relations that are changed.
_RENAMED, _GARBLED, _HIDDEN = 0.5, 0.2, 0.1
_DENIED, _SCRAMBLED, _SHUFFLED, _LEFT_OUT = 0.08, 0.08, 0.04, 0.1
_INVENTED = 0.25
_NO_FIT, _FAIR_FIT = 0.2, 0.35
_SYNONYMS, _SYNONYM_CHOICES = 4, 3000
_INVENTED_RELATIONS, _SAMPLED_RELATIONS = 32, 288


class SelfTraining:
    """The reader's side of a `GraphText`'s step."""

    def __init__(self, model: Any) -> None:
        self.model, vocabulary, preprocessor = model, model.vocabulary, model.preprocessor
        self._lexicon = preprocessor.lexicon
        self._denials = self._lexicon.ids(model.denials) if model.denials else None
        schema = preprocessor.encode_relations(preprocessor.str_ops.strings(vocabulary.labels))
        self._schema: Features = {"reader_relations": schema["reader_relations"]}
        self._size, attributes = len(vocabulary.labels), vocabulary.attributes
        counts = np.pad(np.array(vocabulary.relation_counts, "float32"), (0, len(attributes)))
        closed = np.isin(vocabulary.labels, [attribute.relation for attribute in attributes])
        self._corpus = pseudo_labels.Priors(
            counts / max(counts.sum(), 1), vocabulary.chained, closed
        )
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
        fit = self._fit(text)
        pairs = graphs._replace(pairs=distinct_pairs(ops.any(graphs.pairs, axis=1)))
        graph: Any = pseudo_labels.label(memory, text, pairs, self._corpus, trusted, fit)
        if self._attribute_labels:
            names = self._schema["reader_relations"][self._attribute_labels.keywords]
            cosines = self._vectors(text["reader_tokens"]) @ ops.transpose(self._vectors(names))
            likeness = ops.max(cosines, axis=1)
            loops: Any = self._attribute_labels(memory, text, graphs, graph, likeness, training)
            graph |= {name: ops.concatenate([graph[name], loops[name]], axis=1) for name in loops}
            graph |= self._cues(text | graph, graphs)
        return graph

    def cues(self, pair: Features) -> Features:
        """Where the text of each pair expresses its attributes."""
        return self._cues(pair, self._reading(pair)) if self._attribute_labels else {}

    def plain_text(self, graph: Features, seed: Seed) -> Tensor:
        """Tokens that state the graph without the writer's help."""
        return templates.from_templates(graph, self._lexicon, seed)

    def loss(self, written: Features | None, real: Features, seed: Seed, training: bool) -> Tensor:
        """-log p(graph | text), summed over generated texts and, in training, labelled real ones.

        Without generated texts, the real ones are pairs.
        """
        invent_seed, change_seed, schema_seed, word_seed, denial_seed = split_seed(seed, 5)
        schema, batches = map_features(ops.convert_to_tensor, self._schema), [real]
        if written is not None:
            batches = []
            if training:
                written, invented = self._with_invented_relations(written, invent_seed)
                names = ops.concatenate(padded_alike([schema["reader_relations"], invented]))
                schema = map_features(
                    lambda x: ops.pad(x, [[0, _INVENTED_RELATIONS], [0, 0]]), schema
                )
                schema["reader_relations"] = names
                batches.append(self._trusted(real, ops.mean(count(written["relations"] != 0, 1))))
            tokens = token_ops.spell_out_relations(written["tokens"], written)
            if self._attribute_labels and self._denials is not None:
                plain = self._lexicon.ids(["not"]).item()
                tokens = augmentation.with_any_denial(tokens, plain, self._denials, denial_seed)
            batches.append(written | {"tokens": tokens})
        examples = augmentation.stacked(batches)
        if training:
            examples = self._tight(self._augmented(self._tight(examples), change_seed))
            if self._size > _SAMPLED_RELATIONS:
                examples, schema = _sampled(examples, schema, schema_seed)
        examples["reader_tokens"] = self.subwords(examples["tokens"], word_seed)
        graphs = self.model.classifier(examples, schema, training=training)
        return -ops.sum(graphs.log_prob(examples))

    def subwords(self, words: Tensor, seed: Seed) -> Tensor:
        """The reader's tokens for word ids. A random word stands in for an unknown one."""
        unknown = (words > END) & (words < FIRST_WORD)
        words = ops.where(unknown, draw_from(self._lexicon.spare, words, seed), words)
        return ops.take(self._lexicon.subwords, ops.maximum(words, 0), axis=0)

    def with_non_facts(self, examples: Features, seed: Seed) -> Features:
        """Some of the texts deny a fact, and some state none."""
        seeds, first = split_seed(seed, 4), examples["tokens"][:, :1]
        draw = ops.where(first != 0, uniform(first, seeds[0]), 1.0)
        if self._denials is not None:
            examples = augmentation.denied(examples, draw < _DENIED, self._denials, seeds[1])
        rows = (draw >= _DENIED) & (draw < _DENIED + _SCRAMBLED)
        examples = augmentation.scrambled(examples, rows, self._lexicon, seeds[2])
        return augmentation.shuffled(examples, (draw >= 1 - _SHUFFLED) & (first != 0), seeds[3])

    def _trusted(self, real: Features, usual_triples: Tensor) -> Features:
        """The part of the labels that is worth learning from, as yet."""
        entities = count(ops.any(mentions_of(real["tokens"], real["reader_names"]), axis=-1), 1)
        ready = real["recalled"] | self._is_begun(entities[:, None])
        # Many names in a raw text have no relation in the schema, so only its best triples count.
        relations = real["relations"]
        rank = ops.cast(ops.arange(ops.shape(relations)[1]), "float32")
        doubtful = (real["listed"] == 0) & (real["subjects"] != real["objects"])
        doubtful &= rank > usual_triples + 0.5
        denies = self._denies(real)
        if self._attribute_labels:
            denies &= ~ops.any(ops.take(self._is_denial, relations), axis=1, keepdims=True)
        places = real["objects"] * self._size + ops.maximum(relations - FIRST_RELATION, 0)
        fit = ops.reshape(self._fit(real), (ops.shape(places)[0], -1))
        fit = ops.where(
            real["subjects"] == real["objects"], 1.0, ops.take_along_axis(fit, places, 1)
        )
        fit = ops.where(real["recalled"], 1.0, fit)
        relations = ops.where(doubtful | (fit < _FAIR_FIT), UNKNOWN_RELATION, relations)
        real = real | {"relations": ops.where(fit < _NO_FIT, 0, relations)}
        return augmentation.emptied(real, denies | ~ready)

    def _cues(self, pair: Features, graphs: GraphDistribution) -> Features:
        """Each attribute's phrase starts after the last mention or full stop before its word."""
        word = ops.take_along_axis(
            graphs.cues, ops.maximum(pair["relations"] - FIRST_RELATION, 0), 1
        )
        after = ops.arange(ops.shape(pair["tokens"])[1]) + 1
        ends = (pair["tokens"] < 0) | (
            pair["reader_tokens"][..., 0] == self.model.classifier.stop_id
        )
        return {
            "cues": ops.max(ops.where(ends[:, None] & (after <= word[..., None]), after, 0), -1)
        }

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

    def _augmented(self, examples: Features, seed: Seed) -> Features:
        seeds, lexicon = iter(split_seed(seed, 7)), self._lexicon
        examples = augmentation.renamed(
            examples, self._vectors(examples["reader_names"]), _RENAMED, next(seeds)
        )
        names, first = examples["reader_names"], examples["tokens"][:, :1]
        noise = draw_from(range(1, int(lexicon.subwords.max())), names, next(seeds))
        names = ops.where(chance(_GARBLED, names[..., :1], next(seeds)) & (names > 0), noise, names)
        examples["reader_names"] = ops.where(chance(_HIDDEN, names[..., :1], next(seeds)), 0, names)
        examples = self.with_non_facts(examples, next(seeds))
        # Some texts then stand alone.
        examples = augmentation.emptied(examples, chance(_LEFT_OUT, first, next(seeds)))
        return augmentation.joined(examples, next(seeds))

    def _with_invented_relations(self, written: Features, seed: Seed) -> tuple[Features, Tensor]:
        """Give random names to some relations that the text spells out, as new ones will have."""
        seeds, size = split_seed(seed, 5), _INVENTED_RELATIONS
        words = draw_from(self._lexicon.spare, ops.zeros((size, 2)), seeds[0])
        words = ops.where(chance(np.array([1, 0.5], "float32"), words, seeds[1]), words, 0)
        subwords = ops.reshape(ops.take(self._lexicon.subwords, words, axis=0), (size, -1))
        relations = written["relations"]
        new = token_ops.copied(written, written["tokens"]) & chance(_INVENTED, relations, seeds[2])
        new &= ~token_ops.is_loop(written)
        which = draw_from(range(size), relations, seeds[3])
        spelt = padded_alike(
            [ops.take(self._reworded(words, seeds[4]), which, axis=0), written["relation_words"]]
        )
        changes: Features = {
            "relations": ops.where(new, FIRST_RELATION + self._size + which, relations),
            "relation_words": ops.where(new[..., None], *spelt),
        }
        return written | changes, subwords

    def _reworded(self, names: Tensor, seed: Seed) -> Tensor:
        """A text may have only a part of a relation's name, or a word like one of its words."""
        seeds, spare = split_seed(seed, 3), self._lexicon.spare
        others = np.arange(spare.start, spare.stop, dtype="int32")[:_SYNONYM_CHOICES]
        own, theirs = (
            self._vectors(ops.take(self._lexicon.subwords, ids, axis=0))
            for ids in (names[:, 0], others)
        )
        nearest = ops.top_k(own @ ops.transpose(theirs), _SYNONYMS)[1]
        choice = draw_from(range(_SYNONYMS), names[:, :1], seeds[0])
        synonym = spare.start + ops.take_along_axis(nearest, choice, axis=1)
        first = ops.where(chance(0.5, synonym, seeds[1]), synonym, names[:, :1])
        return ops.concatenate([first, ops.where(chance(0.5, first, seeds[2]), 0, names[:, 1:])], 1)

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

    def _tight(self, examples: Features) -> Features:
        """XLA needs shapes that do not depend on values. Elsewhere, padding is wasted work."""
        if self.model.jit_compile:
            return examples
        entities = ops.shape(trim(ops, examples["entity_shapes"][:, :, 0]))[1]
        names = augmentation.selected(examples, augmentation.NAME_FEATURES)
        names = map_features(lambda values: values[:, :entities], names)
        return examples | names | {"tokens": trim(ops, examples["tokens"])}


def _sampled(examples: Features, schema: Features, seed: Seed) -> tuple[Features, Features]:
    """The batch's relations and some others, so that the loss costs the same for any schema."""
    relations = examples["relations"]
    ids = FIRST_RELATION + ops.arange(ops.shape(schema["reader_relations"])[0])
    present = ops.any(ops.reshape(relations, (-1, 1)) == ids, axis=0)
    kept = ops.top_k(ops.cast(present, "float32") + uniform(ids, seed), _SAMPLED_RELATIONS)[1]
    found = relations[..., None] == FIRST_RELATION + kept
    places = FIRST_RELATION + ops.argmax(ops.cast(found, "int32"), axis=-1)
    relations = ops.where(ops.any(found, axis=-1), places, ops.minimum(relations, UNKNOWN_RELATION))
    return examples | {"relations": relations}, map_features(
        lambda x: ops.take(x, kept, axis=0), schema
    )
