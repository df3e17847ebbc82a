"""How a `RelationMatcher` learns without pairs: from generated texts, and its own readings."""

from typing import Any

import numpy as np
from keras import ops

from cyclekeras.backend import Seed, Tensor, split_seed
from cyclekeras.graph_text import token_ops
from cyclekeras.graph_text.networks.base import MASKED
from cyclekeras.graph_text.preprocessing.features import Features, map_features
from cyclekeras.graph_text.preprocessing.string_ops import trim
from cyclekeras.graph_text.preprocessing.vocabulary import END, FIRST_RELATION, FIRST_WORD
from cyclekeras.graph_text.reading import augmentation, templates
from cyclekeras.graph_text.reading.lexicon import Lexicon
from cyclekeras.graph_text.reading.relation_classifier import listed, mentions_of
from cyclekeras.graph_text.reading.relation_matcher import unit
from cyclekeras.graph_text.reading.spanning_tree import spanning_tree
from cyclekeras.graph_text.token_ops import chance, draw_from, padded_alike, uniform
from cyclekeras.training.schedule import Schedule

_MEMORY_WEIGHT = 3.0
_ALIGNMENT, _RARE, _SHARES_RATE = 1.0, 1e-3, 0.05
_GRAPH_EVIDENCE = 5.0
_RECALLED, _FAR_FETCHED = 0.45, -4.0
# The reader starts on generated texts, and then takes on real ones with ever more entities.
_MOST_ENTITIES = Schedule([(0.12, 1), (0.121, 3), (0.45, 8), (0.5, 100)])
_RENAMED, _GARBLED, _HIDDEN = 0.5, 0.2, 0.1
_DENIED, _SCRAMBLED, _ALONE = 0.1, 0.08, 0.1
_INVENTED, _INVENTED_RELATIONS = 0.15, 32
_SAMPLED_RELATIONS = 256


class SelfTraining:
    """The reader's side of a `GraphText`'s step."""

    def __init__(self, model: Any) -> None:
        self.model = model
        self.lexicon = Lexicon(model.vocabulary, model.preprocessor.reader_tokenizer)
        self._denials = self.lexicon.ids(model.denials) if model.denials else None
        relations = model.preprocessor.str_ops.strings(model.vocabulary.relations)
        self._schema = model.preprocessor.encode_relations(relations)["reader_relations"]
        counts = np.array(model.vocabulary.relation_counts, "float32")
        self._shares = counts / counts.sum()

    def label(self, text: Features, training: bool) -> Features:
        """The graph of each real text: a tree over its entities, by the reader and the memory."""
        schema = {"reader_relations": ops.convert_to_tensor(self._schema)}
        logits, pairs, _ = self.model.classifier(text, schema, training=False)
        logits, memory = ops.stop_gradient(logits), self.model.memory
        # Unchecked, a few relations would take over from those that resemble them.
        aligned = logits + _ALIGNMENT * ops.log((self._shares + _RARE) / (memory.shares + _RARE))
        recalled = memory(text["reader_names"])
        scores = aligned + _MEMORY_WEIGHT * ops.log1p(100 * recalled)
        best = ops.max(scores, axis=-1, keepdims=True)
        both = ops.concatenate([best[..., 0], ops.max(aligned, axis=-1)])
        tree, read_alone = ops.split(spanning_tree(both, ops.concatenate([pairs, pairs])), 2)
        if training:
            # The fewer the entities, the surer the tree.
            edges = ops.sum(ops.cast(read_alone, "float32"), axis=(1, 2), keepdims=True)
            counted = pairs & (self._is_begun(2) & ~self._denies(text))[..., None]
            stated = ops.where(read_alone[..., None], ops.softmax(aligned), 0.0)
            weights = ops.where(counted, ops.maximum(edges, 1) ** -2, 0.0)
            memory.observe(text["reader_names"], stated, weights)
            given = ops.sum(ops.where(tree[..., None], ops.softmax(scores), 0.0), axis=(0, 1, 2))
            given /= ops.maximum(ops.sum(given), 1)
            memory.shares.assign(memory.shares + _SHARES_RATE * (given - memory.shares))

        chosen = (tree[..., None] & (scores == best)) | ((logits > 0) & (recalled > _RECALLED))
        # A further mention is for a further fact. Left out, the writers would learn to invent it.
        others = ops.where(pairs[..., None] & ~chosen & (logits > _FAR_FETCHED), scores, MASKED)
        facts = ops.sum(ops.cast(ops.any(chosen, axis=-1), "int32"), axis=1)
        facts += ops.sum(ops.cast(ops.any(chosen, axis=-1), "int32"), axis=2)
        spare = (
            ops.sum(ops.cast(mentions_of(text["tokens"], text["reader_names"]), "int32"), axis=-1)
            > facts
        )
        runner_up = (others == ops.max(others, axis=(1, 3), keepdims=True)) & (others > MASKED)
        chosen |= runner_up & spare[:, None, :, None]
        graph = listed(ops.where(chosen & pairs[..., None], scores, MASKED), ops.shape(pairs)[1])
        doubtful = tree & (ops.max(recalled, axis=-1) < _RECALLED)
        return graph | {"recalled": ~ops.any(doubtful, axis=(1, 2))[:, None]}

    def remember(self, graph: Features) -> None:
        """The facts of a graph weigh far more than a reading."""
        entities, relations = ops.shape(graph["reader_names"])[1], len(self._schema)
        pairs = ops.one_hot(graph["subjects"] * entities + graph["objects"], entities * entities)
        kinds = ops.cast(
            graph["relations"][..., None] == FIRST_RELATION + np.arange(relations, dtype="int32"),
            "float32",
        )
        stated = ops.reshape(ops.swapaxes(pairs, 1, 2) @ kinds, (-1, entities, entities, relations))
        weights = _GRAPH_EVIDENCE * ops.max(stated, axis=-1)
        self.model.memory.observe(graph["reader_names"], stated, weights)

    def plain_text(self, graph: Features, seed: Seed) -> Tensor:
        return templates.from_templates(graph, self.lexicon, seed)

    def loss(
        self,
        written: Features | None,
        real: Features,
        seed: Seed,
        training: bool,
    ) -> Tensor:
        """-log p(graph | text), summed over generated texts and real ones with their graphs."""
        invent_seed, change_seed, schema_seed, word_seed = split_seed(seed, 4)
        schema, batches = ops.convert_to_tensor(self._schema), [] if written else [real]
        if written:
            if training:
                written, invented = self._with_invented_relations(written, invent_seed)
                schema = ops.concatenate(padded_alike([schema, invented]))
            batches.append(
                written | {"tokens": token_ops.spell_out_relations(written["tokens"], written)}
            )
        if written and training:
            entities = ops.sum(
                ops.cast(ops.any(mentions_of(real["tokens"], real["reader_names"]), -1), "int32"),
                1,
                keepdims=True,
            )
            batches.append(
                augmentation.emptied(
                    real, self._denies(real) | ~(real["recalled"] | self._is_begun(entities))
                )
            )
        examples = augmentation.stacked(batches)
        if training:
            examples = self._tight(self._augmented(self._tight(examples), change_seed))
            if len(self._schema) > _SAMPLED_RELATIONS:
                examples, schema = _sampled(examples, schema, schema_seed)
        examples["reader_tokens"] = self.subwords(examples["tokens"], word_seed)
        graphs = self.model.classifier(examples, {"reader_relations": schema}, training=training)
        return -ops.sum(graphs.log_prob(examples))

    def subwords(self, words: Tensor, seed: Seed) -> Tensor:
        """The reader's tokens for word ids. A random word stands in for an unknown one."""
        unknown = (words > END) & (words < FIRST_WORD)
        words = ops.where(unknown, draw_from(self.lexicon.spare, words, seed), words)
        return ops.take(self.lexicon.subwords, ops.maximum(words, 0), axis=0)

    def _augmented(self, examples: Features, seed: Seed) -> Features:
        seeds = split_seed(seed, 9)
        vectors = unit(ops.stop_gradient(self.model.classifier.pooled(examples["reader_names"])))
        examples = augmentation.renamed(examples, vectors, _RENAMED, seeds[0])
        names = examples["reader_names"]
        noise = draw_from(range(1, int(self.lexicon.subwords.max())), names, seeds[7])
        names = ops.where(chance(_GARBLED, names[..., :1], seeds[8]) & (names > 0), noise, names)
        examples["reader_names"] = ops.where(chance(_HIDDEN, names[..., :1], seeds[1]), 0, names)
        first = examples["tokens"][:, :1]
        draw = ops.where(first != 0, uniform(first, seeds[2]), 1.0)
        if self._denials is not None:
            examples = augmentation.denied(examples, draw < _DENIED, self._denials, seeds[3])
        rows = (draw >= _DENIED) & (draw < _DENIED + _SCRAMBLED)
        examples = augmentation.scrambled(examples, rows, self.lexicon, seeds[4])
        examples = augmentation.emptied(examples, chance(_ALONE, first, seeds[5]))
        return augmentation.joined(examples, seeds[6])

    def _with_invented_relations(self, written: Features, seed: Seed) -> tuple[Features, Tensor]:
        """Give random names to some relations that the text spells out, as new ones will have."""
        seeds, count = split_seed(seed, 4), _INVENTED_RELATIONS
        words = draw_from(self.lexicon.spare, ops.zeros((count, 2)), seeds[0])
        words = ops.where(chance(np.float32([1, 0.4]), words, seeds[1]), words, 0)
        subwords = ops.reshape(ops.take(self.lexicon.subwords, words, axis=0), (count, -1))
        relations = written["relations"]
        new = token_ops.copied(written, written["tokens"]) & chance(_INVENTED, relations, seeds[2])
        which = draw_from(range(count), relations, seeds[3])
        spelt = padded_alike([ops.take(words, which, axis=0), written["relation_words"]])
        changes: Features = {
            "relations": ops.where(new, FIRST_RELATION + len(self._schema) + which, relations),
            "relation_words": ops.where(new[..., None], *spelt),
        }
        return written | changes, subwords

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


def _sampled(examples: Features, schema: Tensor, seed: Seed) -> tuple[Features, Tensor]:
    """The batch's relations and some others, so that a step's cost does not grow with the schema."""
    relations, ids = examples["relations"], FIRST_RELATION + ops.arange(schema.shape[0])
    present = ops.any(ops.reshape(relations, (-1, 1)) == ids, axis=0)
    kept = ops.top_k(ops.cast(present, "float32") + uniform(ids, seed), _SAMPLED_RELATIONS)[1]
    found = relations[..., None] == FIRST_RELATION + kept
    renumbered = ops.where(
        ops.any(found, axis=-1), FIRST_RELATION + ops.argmax(ops.cast(found, "int32"), axis=-1), 0
    )
    return examples | {"relations": renumbered}, ops.take(schema, kept, axis=0)
