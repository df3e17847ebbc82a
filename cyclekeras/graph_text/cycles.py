"""The two cycles between texts and graphs, on batches of integer features."""

import dataclasses
import functools
from collections.abc import Mapping, Sequence
from typing import Any, Literal

import keras
import numpy as np
from keras import ops

from cyclekeras.backend import Seed, Shape, Tensor, as_seed, split_seed, tfd
from cyclekeras.conditionals.cycle import Fork, x_cycle, y_cycle
from cyclekeras.graph_text import token_ops
from cyclekeras.graph_text.preprocessing.encoded_corpus import LENGTH_STEP
from cyclekeras.graph_text.preprocessing.preprocessor import Features, Preprocessor, pointer
from cyclekeras.graph_text.preprocessing.string_ops import StringOps, trim
from cyclekeras.graph_text.preprocessing.vocabulary import Vocabulary
from cyclekeras.training.model import Model
from cyclekeras.training.schedule import Schedule, value_at

_BEAMS = 5

_RUNNER_UP_NATS = 3.0
_RULE_BASED_SHARE = Schedule([(0.02, 1), (0.1, 0.1)])


class GraphTextCycles(Model):
    """The tensor side of `GraphText`, which documents the arguments and adds the strings."""

    derived_arguments: tuple[str, ...] = ("vocabulary",)
    varying_shapes = True

    def __init__(
        self,
        vocabulary: Vocabulary | Mapping[str, Any],
        graph_encoder: keras.Layer | None,
        decoder: keras.Layer,
        classifier: keras.Layer,
        text_encoder: keras.Layer | None = None,
        posterior: keras.Layer | None = None,
        prior: keras.Layer | None = None,
        kl_weight: float | Schedule = 0.02,
        rule_based_share: float | Schedule = _RULE_BASED_SHARE,
        name_dropout: float = 0.25,
        tagger: keras.Layer | None = None,
        supervision: Literal["none", "some", "only"] = "none",
        least_probability: float = 0.0,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        if len({text_encoder is None, posterior is None, prior is None}) > 1:
            raise ValueError("Give all of `text_encoder`, `posterior` and `prior`, or none.")
        self.vocabulary = (
            Vocabulary(**vocabulary) if isinstance(vocabulary, Mapping) else vocabulary
        )
        self.graph_encoder = graph_encoder
        self.decoder = decoder
        self.classifier = classifier
        self.text_encoder = text_encoder
        self.posterior = posterior
        self.prior = prior
        self.kl_weight = kl_weight
        self.rule_based_share = rule_based_share
        self.name_dropout = name_dropout
        self.tagger = tagger
        self.supervision = supervision
        self.least_probability = least_probability
        self.build(None)

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {"vocabulary": dataclasses.asdict(self.vocabulary)}

    def build(self, shape: Shape) -> None:
        reads_graph = self.graph_encoder or self.decoder
        for head, network in (self.posterior, self.text_encoder), (self.prior, reads_graph):
            if head is not None and network is not None and not head.built:
                head.build((None, network.width))

    def preprocessor_on(self, str_ops: StringOps, vocabulary: Vocabulary) -> Preprocessor:
        """The conversions between this model's features and strings."""
        return Preprocessor(vocabulary, str_ops)

    @functools.cached_property
    def preprocessor(self) -> Preprocessor:
        """Those conversions in NumPy."""
        return self.preprocessor_on(StringOps(), self.vocabulary)

    @property
    def term_names(self) -> Sequence[str]:
        cycles, paired = self.supervision != "only", self.supervision != "none"
        present = {"x_cycle": cycles, "kl": self.prior is not None, "y_cycle": cycles}
        present |= {
            "tagger": self.tagger is not None,
            "paired_text": paired,
            "paired_graph": paired,
        }
        return tuple(name for name in present if present[name])

    @property
    def parts(self) -> Mapping[str, Any]:
        writers = [self.graph_encoder, self.decoder, self.text_encoder, self.posterior, self.prior]
        return {"graph_to_text": writers, "text_to_graph": self.classifier, "tagger": self.tagger}

    def term_weights(self, progress: Tensor) -> Mapping[str, Tensor]:
        return {"kl": value_at(self.kl_weight, progress)}

    def loss_terms(self, data: Any, seed: Seed, training: bool) -> dict[str, Tensor]:
        seeds = split_seed(seed, 4)
        if self.supervision == "only":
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
            for name in self.term_names
        }

    def fork(self, graph: Features, training: bool = False) -> Fork:
        """The prior over z, and the decoder, for a batch of graph features."""
        assert self.graph_encoder is not None
        encoded = self.graph_encoder(graph, training=training)
        prior = None if self.prior is None else self.prior(encoded["nodes"][:, -1])
        return Fork(lambda z: self.decoder(encoded, z=z), prior)

    def write(self, graph: Features, noise: Tensor) -> Tensor:
        """Beam search tokens (graphs, beams, length), at z = mean + deviation * `noise`.

        A beam far less likely than the best, which tends to repeat or misstate a fact, is replaced
        by the best.
        """
        fork = self.fork(graph)
        z = None if fork.prior is None else fork.prior.mean() + fork.prior.stddev() * noise
        wordings = fork.decode(z)
        tokens, scores = wordings.search(_BEAMS)
        lengths = ops.sum(ops.cast(tokens != 0, "float32"), axis=-1)
        log_prob = scores * lengths**wordings.length_penalty
        plausible = log_prob >= log_prob[:, :1] - _RUNNER_UP_NATS
        return ops.where(plausible[..., None], tokens, tokens[:, :1])

    def read(self, text: Features) -> Features:
        """The likely triples for a batch of text features."""
        return self.classifier(text).mode(least=self.least_probability)

    def tag(self, ids: Tensor) -> Tensor:
        """The tagger's answers for word ids (texts, length)."""
        assert self.tagger is not None
        return self.tagger(ids).mode()

    def noise(self, variation: Tensor, seed: Tensor) -> Tensor:
        """The noise of a variation, the same for every graph. Variation 0 has none."""
        key = as_seed(ops.stack([ops.cast(seed, "int32"), ops.cast(variation, "int32")]))
        drawn = tfd.Normal(0.0, 1.0).sample(self.decoder.latent, seed=key)
        return ops.where(variation > 0, drawn, 0.0)

    def _hide(self, names: Tensor, training: bool, seed: Seed) -> Tensor:
        if not training:
            return names
        return token_ops.forget_names(names, self.preprocessor.word_shapes, self.name_dropout, seed)

    def _tight(self, tokens: Tensor) -> Tensor:
        """XLA needs shapes that do not depend on values. Elsewhere, padding is wasted work."""
        return tokens if self.jit_compile else trim(ops, tokens, LENGTH_STEP)

    def _x_cycle(self, text: Features, seed: Seed, training: bool) -> dict[str, Tensor]:
        """Text to graph to text. The graph is discrete, so only the writers learn."""
        entities = ops.shape(text["entity_words"])[1]
        mentions = pointer(text["tokens"])[..., None] == ops.arange(entities)
        # A second mention is for a second fact. Left out, the writers would learn to invent it.
        twice = ops.sum(ops.cast(mentions, "int32"), axis=1) > 1
        graph = self.classifier(text, training=False).mode(entities, twice=twice)
        spelling = self.preprocessor.relation_words().astype(np.int32)
        graph["relation_words"] = ops.take(spelling, graph["relations"], 0)
        return self._reconstruct_text(text, graph, seed, training)

    def _reconstruct_text(
        self, text: Features, graph: Features, seed: Seed, training: bool
    ) -> dict[str, Tensor]:
        """`x_cycle` and `kl`, for writing each text from its graph."""
        name_seed, target_seed, z_seed = split_seed(seed, 3)
        names = {"entity_words": self._hide(text["entity_words"], training, name_seed)}
        tokens, graph = self._decoder_targets(text, graph | names, target_seed, training)
        posterior = None
        if self.posterior is not None and self.text_encoder is not None:
            read = self.text_encoder(text | names, training=training)
            posterior = self.posterior(read["summary"])
        terms = x_cycle({"tokens": tokens}, self.fork(graph, training), posterior, z_seed)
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
                    graph, tokens, self.name_dropout, relation_seed
                ),
                "relation_words": self._hide(graph["relation_words"], training, word_seed),
            }
        # A word that occurs in names but is too rare to be written counts as unknown.
        shapes = ops.take(self.preprocessor.word_shapes, ops.maximum(tokens, 0))
        return ops.where(tokens >= self.decoder.words, shapes, tokens), graph

    def _as_words(self, tokens: Tensor) -> Tensor:
        """What the decoder wrote, as the readers' tokens."""
        return tokens

    def _y_cycle(self, graph: Features, seed: Seed, training: bool) -> dict[str, Tensor]:
        """Graph to text to graph. The text is discrete, so only the readers learn."""
        name_seed, cycle_seed = split_seed(seed)
        share = value_at(self.rule_based_share, self.progress) if training else 0.0
        text = {"entity_words": self._hide(graph["entity_words"], training, name_seed)}

        def realise(wordings: Any, seed: Seed) -> Features:
            tokens = self._as_words(wordings.mode())
            by_rule = token_ops.rule_based(graph, ops.shape(tokens)[1])
            tokens = ops.where(token_ops.chance(share, tokens[:, :1], seed), by_rule, tokens)
            text["tokens"] = self._tight(token_ops.spell_out_relations(tokens, graph))
            return text

        classify = functools.partial(self.classifier, training=training)
        terms = y_cycle(graph, self.fork(graph), realise, classify, cycle_seed)
        if self.tagger is not None:
            words, tags = token_ops.spell_out_entities(text)
            words = self._tight(words)
            tagged = self.tagger(words, training=training)
            terms["tagger"] = -tagged.log_prob(tags[:, : ops.shape(words)[1]])
        return terms

    def _tagging(self, text: Features, seed: Seed, training: bool) -> dict[str, Tensor]:
        """Real texts word names in more ways than generated ones, which copy them."""
        if self.tagger is None:
            return {}
        rate, shapes = self.name_dropout * training, self.preprocessor.word_shapes
        words = token_ops.forget_words(text["words"], text["tags"], shapes, rate, seed)
        return {"tagger": -self.tagger(words, training=training).log_prob(text["tags"])}

    def _paired(self, pair: Features, seed: Seed, training: bool) -> dict[str, Tensor]:
        """Both directions, supervised."""
        text_seed, name_seed, tag_seed = split_seed(seed, 3)
        terms = self._reconstruct_text(pair, pair, text_seed, training)
        terms["paired_text"] = terms.pop("x_cycle")
        text = pair | {"entity_words": self._hide(pair["entity_words"], training, name_seed)}
        terms["paired_graph"] = -self.classifier(text, training=training).log_prob(pair)
        return terms | self._tagging(pair, tag_seed, training)
