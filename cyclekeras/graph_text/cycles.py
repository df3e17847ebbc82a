"""The two cycles between texts and graphs, on batches of integer features."""

import functools
from typing import Any

import numpy as np
from keras import ops

from cyclekeras.backend import Seed, Tensor, split_seed
from cyclekeras.conditionals.cycle import x_cycle, y_cycle
from cyclekeras.graph_text import token_ops
from cyclekeras.graph_text.preprocessing.encoded_corpus import LENGTH_STEP
from cyclekeras.graph_text.preprocessing.features import Features
from cyclekeras.graph_text.preprocessing.preprocessor import pointer
from cyclekeras.graph_text.preprocessing.string_ops import trim
from cyclekeras.training.schedule import value_at


class Cycles:
    """The loss terms of a `GraphText`."""

    def __init__(self, model: Any) -> None:
        self.model = model

    def loss_terms(self, data: Any, seed: Seed, training: bool) -> dict[str, Tensor]:
        seeds = split_seed(seed, 4)
        if self.model.supervision == "only":
            return self._paired(data, seeds[0], training)
        text, graph, *pairs = data
        groups = [
            (self._x_cycle(text, seeds[1], training), 1.0),
            (self._y_cycle(graph, seeds[2], training), 1.0),
            (self._tagging(text, seeds[3], training), 1.0),
        ]
        for pair in pairs:
            # A pair counts as much as a row of the cycles.
            rows = [ops.cast(ops.shape(x["tokens"])[0], "float32") for x in (pair, text)]
            groups.append((self._paired(pair, seeds[0], training), rows[0] / rows[1]))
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

    def _x_cycle(self, text: Features, seed: Seed, training: bool) -> dict[str, Tensor]:
        """Text to graph to text. The graph is discrete, so only the writers learn."""
        entities = ops.shape(text["entity_words"])[1]
        mentions = pointer(text["tokens"])[..., None] == ops.arange(entities)
        # A second mention is for a second fact. Left out, the writers would learn to invent it.
        twice = ops.sum(ops.cast(mentions, "int32"), axis=1) > 1
        graph = self.model.classifier(text, training=False).mode(entities, twice=twice)
        spelling = self.model.preprocessor.relation_words().astype(np.int32)
        graph["relation_words"] = ops.take(spelling, graph["relations"], 0)
        return self._reconstruct_text(text, graph, seed, training)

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
        tokens = token_ops.point_at_relations(text["tokens"], graph)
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

    def _y_cycle(self, graph: Features, seed: Seed, training: bool) -> dict[str, Tensor]:
        """Graph to text to graph. The text is discrete, so only the readers learn."""
        name_seed, cycle_seed = split_seed(seed)
        share = value_at(self.model.rule_based_share, self.model.progress) if training else 0.0
        text: Features = {"entity_words": self._hide(graph["entity_words"], training, name_seed)}

        def realise(texts: Any, seed: Seed) -> Features:
            tokens = self._as_words(texts.mode())
            by_rule = token_ops.rule_based(graph, ops.shape(tokens)[1])
            tokens = ops.where(token_ops.chance(share, tokens[:, :1], seed), by_rule, tokens)
            text["tokens"] = self._tight(token_ops.spell_out_relations(tokens, graph))
            return text

        classify = functools.partial(self.model.classifier, training=training)
        terms = y_cycle(graph, self.model.fork(graph), realise, classify, cycle_seed)
        if self.model.tagger is not None:
            words, tags = token_ops.spell_out_entities(text)
            words = self._tight(words)
            tagged = self.model.tagger(words, training=training)
            terms["tagger"] = -tagged.log_prob(tags[:, : ops.shape(words)[1]])
        return terms

    def _tagging(self, text: Features, seed: Seed, training: bool) -> dict[str, Tensor]:
        """Real texts word names in more ways than generated ones, which copy them."""
        if self.model.tagger is None:
            return {}
        rate, shapes = self.model.name_dropout * training, self.model.preprocessor.word_shapes
        words = token_ops.forget_words(text["words"], text["tags"], shapes, rate, seed)
        return {"tagger": -self.model.tagger(words, training=training).log_prob(text["tags"])}

    def _paired(self, pair: Features, seed: Seed, training: bool) -> dict[str, Tensor]:
        """Both directions, supervised."""
        text_seed, name_seed, tag_seed = split_seed(seed, 3)
        terms = self._reconstruct_text(pair, pair, text_seed, training)
        terms["paired_text"] = terms.pop("x_cycle")
        text = pair | {"entity_words": self._hide(pair["entity_words"], training, name_seed)}
        terms["paired_graph"] = -self.model.classifier(text, training=training).log_prob(pair)
        return terms | self._tagging(pair, tag_seed, training)
