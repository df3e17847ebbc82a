"""How a `RelationMatcher` learns without pairs: from generated texts, and its own readings."""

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
from cyclekeras.graph_text.reading import augmentation, templates
from cyclekeras.graph_text.reading.labeller import Labeller
from cyclekeras.graph_text.token_ops import chance, count, draw_from, padded_alike, uniform

# The shares of names, of texts and of relations that are changed.
_RENAMED, _GARBLED, _HIDDEN = 0.5, 0.2, 0.1
_DENIED, _SCRAMBLED, _SHUFFLED, _LEFT_OUT = 0.08, 0.08, 0.04, 0.1
_INVENTED = 0.25
_SYNONYMS, _SYNONYM_CHOICES = 4, 3000
_INVENTED_RELATIONS, _SAMPLED_RELATIONS = 32, 288


class SelfTraining(Labeller):
    """The reader's side of a `GraphText`'s step."""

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
                rows = [[0, _INVENTED_RELATIONS], [0, 0]]
                schema = map_features(lambda values: ops.pad(values, rows), schema)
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

    def _augmented(self, examples: Features, seed: Seed) -> Features:
        seeds, lexicon = iter(split_seed(seed, 7)), self._lexicon
        vectors = self._vectors(examples["reader_names"])
        examples = augmentation.renamed(examples, vectors, _RENAMED, next(seeds))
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
