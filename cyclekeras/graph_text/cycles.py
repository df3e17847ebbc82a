"""The two cycles between texts and graphs, on batches of integer features."""

from typing import Any

import numpy as np
from keras import ops

from cyclekeras.backend import Seed, Tensor, split_seed
from cyclekeras.conditionals.cycle import x_cycle
from cyclekeras.graph_text import token_ops
from cyclekeras.graph_text.preprocessing.encoded_corpus import LENGTH_STEP
from cyclekeras.graph_text.preprocessing.features import Features, map_features
from cyclekeras.graph_text.preprocessing.string_ops import trim
from cyclekeras.graph_text.preprocessing.vocabulary import FIRST_SHAPE
from cyclekeras.graph_text.reading.plain_cycle import PlainCycle
from cyclekeras.graph_text.reading.self_training import SelfTraining
from cyclekeras.training.schedule import value_at


class Cycles:
    """The loss terms of a `GraphText`."""

    rows_per_decoded_graph = 2
    """Decoding is dear, so the y-cycle takes only a part of each batch of graphs."""

    def __init__(self, model: Any) -> None:
        self.model = model
        self.reading = (PlainCycle if model.memory is None else SelfTraining)(model)

    def loss_terms(self, data: Any, seed: Seed, training: bool) -> dict[str, Tensor]:
        seeds = split_seed(seed, 4)
        if self.model.supervision == "only":
            return self._paired(data, seeds[0], training)
        text, graph, *pairs = data
        if training:
            self.reading.remember(graph)
        read = self._read(text, training)
        groups = [
            (self._reconstruct_text(text, read, seeds[1], training), 1.0),
            (self._y_cycle(graph, text | read, seeds[2], training), 1.0),
            (self._tagging(text, seeds[3], training), 1.0),
        ]
        for pair in pairs:
            # A pair counts as much as a row of the cycles.
            groups.append((self._paired(pair, seeds[0], training), _rows(pair) / _rows(text)))
        return {
            name: sum(weight * ops.mean(terms[name]) for terms, weight in groups if name in terms)
            for name in self.model.term_names
        }

    def _hide(self, names: Tensor, training: bool, seed: Seed) -> Tensor:
        if not training:
            return names
        return token_ops.forget_names(
            names, self.model.preprocessor.word_shapes, self.model.name_dropout, seed
        )

    def _tight(self, tokens: Tensor) -> Tensor:
        """XLA needs shapes that do not depend on values. Elsewhere, padding is wasted work."""
        return tokens if self.model.jit_compile else trim(ops, tokens, LENGTH_STEP)

    def _read(self, text: Features, training: bool) -> Features:
        """The middle of the x-cycle. The graph is discrete, so the reader gets no gradient."""
        graph = self.reading.label(text, training)
        spelling = self.model.preprocessor.relation_words().astype(np.int32)
        return graph | {"relation_words": ops.take(spelling, graph["relations"], 0)}

    def _reconstruct_text(
        self, text: Features, graph: Features, seed: Seed, training: bool
    ) -> dict[str, Tensor]:
        """`x_cycle` and `kl`, for writing each text from its graph."""
        name_seed, target_seed, z_seed = split_seed(seed, 3)
        names: Features = {"entity_words": self._hide(text["entity_words"], training, name_seed)}
        tokens, graph = self._decoder_targets(text, graph | names, target_seed, training)
        posterior = None
        if self.model.posterior is not None and self.model.text_encoder is not None:
            read = self.model.text_encoder(text | names, training=training)
            posterior = self.model.posterior(read["summary"])
        terms = x_cycle({"tokens": tokens}, self.model.fork(graph, training), posterior, z_seed)
        terms["x_cycle"] /= ops.mean(ops.sum(ops.cast(tokens != 0, "float32"), axis=1))
        return terms

    def _decoder_targets(
        self, text: Features, graph: Features, seed: Seed, training: bool
    ) -> tuple[Tensor, Features]:
        """The tokens that the decoder has to write, and the graph as it gets to see it."""
        tokens, copied = text["tokens"], graph["relation_words"]
        if "cues" in graph:
            tokens = self._tight(token_ops.mark_attributes(tokens, graph))
            copied = ops.where(token_ops.is_loop(graph)[..., None], 0, copied)
        tokens = token_ops.point_at_relations(tokens, graph | {"relation_words": copied})
        if training:
            relation_seed, word_seed = split_seed(seed)
            graph = graph | {
                "relations": token_ops.forget_relations(
                    graph, tokens, self.model.name_dropout, relation_seed
                ),
                "relation_words": self._hide(graph["relation_words"], training, word_seed),
            }
        # A word that occurs in names but is too rare to be written counts as unknown.
        shapes = ops.take(self.model.preprocessor.word_shapes, ops.maximum(tokens, 0))
        return ops.where(tokens >= self.model.decoder.words, shapes, tokens), graph

    def _as_words(self, tokens: Tensor) -> Tensor:
        """What the decoder wrote, as the readers' tokens."""
        return tokens

    def _y_cycle(
        self, graph: Features, real: Features, seed: Seed, training: bool
    ) -> dict[str, Tensor]:
        """Graph to text to graph. The text is discrete, so only the readers learn."""
        seeds = split_seed(seed, 5)
        graph = map_features(lambda values: values[:: self.rows_per_decoded_graph], graph)
        tokens = self._as_words(self.model.fork(graph).draw(seeds[0]).mode())
        if training or self.model.vocabulary.attributes:
            share = value_at(self.model.rule_based_share, self.model.progress) * float(training)
            plain = token_ops.chance(share, tokens[:, :1], seeds[2])
            # The writer may leave an attribute unsaid, and the reader would learn to imagine it.
            plain |= ops.any(token_ops.is_loop(graph), axis=1, keepdims=True)
            both = token_ops.padded_alike([self.reading.plain_text(graph, seeds[1]), tokens])
            tokens = ops.where(plain, *both)
        _, triples, words = ops.shape(graph["relation_words"])
        # With room for the words of its relations.
        written = graph | {"tokens": ops.pad(tokens, [[0, 0], [0, triples + words]])}
        terms = {"y_cycle": self.reading.loss(written, real, seeds[3], training) / _rows(real)}
        if self.model.tagger is not None:
            terms["tagger"] = self._tagging_generated(written, seeds[4], training)
        return terms

    def _tagging_generated(self, written: Features, seed: Seed, training: bool) -> Tensor:
        seeds = split_seed(seed, 3)
        written = written | {"tokens": token_ops.spell_out_relations(written["tokens"], written)}
        if isinstance(self.reading, SelfTraining) and training:
            written = self.reading.with_non_facts(written, seeds[0])
        written["tokens"] = self._tight(written["tokens"])
        words, tags = token_ops.spell_out_entities(written)
        words = self._tight(words)
        known = ops.where(words < self.model.vocabulary.size, words, FIRST_SHAPE)
        text: Features = {"words": known, "tags": tags[:, : ops.shape(words)[1]]}
        if isinstance(self.reading, SelfTraining):
            text["reader_words"] = self.reading.subwords(words, seeds[1])
        return self._tagging(text, seeds[2], training)["tagger"]

    def _tagging(self, text: Features, seed: Seed, training: bool) -> dict[str, Tensor]:
        """The tagger's loss, with some names hidden as new ones will be."""
        if self.model.tagger is None:
            return {}
        rate, shapes = self.model.name_dropout * training, self.model.preprocessor.word_shapes
        words = token_ops.forget_words(text["words"], text["tags"], shapes, rate, seed)
        return {
            "tagger": -self.model.tags(text | {"words": words}, training).log_prob(text["tags"])
        }

    def _paired(self, pair: Features, seed: Seed, training: bool) -> dict[str, Tensor]:
        """Both directions, supervised."""
        text_seed, graph_seed, tag_seed = split_seed(seed, 3)
        terms = self._reconstruct_text(pair, pair | self.reading.cues(pair), text_seed, training)
        terms["paired_text"] = terms.pop("x_cycle")
        terms["paired_graph"] = self.reading.loss(None, pair, graph_seed, training) / _rows(pair)
        return terms | self._tagging(pair, tag_seed, training)


def _rows(batch: Features) -> Tensor:
    return ops.cast(ops.shape(batch["entity_words"])[0], "float32")
