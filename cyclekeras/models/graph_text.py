"""CycleCVAE between texts and knowledge graphs."""

import dataclasses
import functools
import itertools
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import keras
import numpy as np
from keras import ops

from cyclekeras.backend import Seed, Shape, Tensor, as_pipeline, as_seed, register, split_seed, tfd
from cyclekeras.data.codec import Codec, Features
from cyclekeras.data.corpus import Triple, as_graph, as_text
from cyclekeras.data.kit import trim
from cyclekeras.data.piles import LENGTH_STEP, Pile, epoch_steps, unpaired_batches
from cyclekeras.data.vocabulary import Vocabulary
from cyclekeras.models.translator import Translator
from cyclekeras.objectives import graph_text as middle
from cyclekeras.objectives.cycle import Fork, x_cycle, y_cycle
from cyclekeras.training.model import Model
from cyclekeras.training.schedule import Schedule, value_at

BEAMS = 5

_RUNNER_UP_NATS = 3.0
_XLA_SHAPES = 4
_RULE_BASED_SHARE = Schedule([(0.02, 1), (0.1, 0.1)])


@register
class GraphText(Model):
    """Learns to verbalise graphs and to extract triples, from unpaired texts and graphs.

    `GraphTextPreset().build(texts, graphs)` makes one. Then `fit(texts, graphs)`, `verbalize`,
    `extract`, `save` and `export`. The terms are `x_cycle` (per token), `kl` and `y_cycle`.

    Args:
        graph_encoder: A `GraphEncoder`, or a layer with the same outputs.
        decoder: A `TextDecoder`: p(text | graph, z).
        classifier: A `RelationClassifier`: p(graph | text).
        text_encoder: A `TextEncoder`, whose summary the posterior reads.
        posterior: q(z | text). None, with no `text_encoder` and `prior`, gives the plain cycle.
        prior: p(z | graph), from the graph's root.
        rule_based_share: The share of graphs whose y-cycle goes through "subject relation object"
            in place of generated text. It starts the cycle, and ties relations to their words.
        name_dropout: How often training hides a name, to prepare for new ones.
    """

    derived_arguments = ("vocabulary",)
    varying_shapes = True

    def __init__(
        self,
        vocabulary: Vocabulary | Mapping[str, Any],
        graph_encoder: keras.Layer,
        decoder: keras.Layer,
        classifier: keras.Layer,
        text_encoder: keras.Layer | None = None,
        posterior: keras.Layer | None = None,
        prior: keras.Layer | None = None,
        kl_weight: float | Schedule = 0.02,
        rule_based_share: float | Schedule = _RULE_BASED_SHARE,
        name_dropout: float = 0.25,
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
        self.codec = Codec(self.vocabulary)
        self._translator = Translator(self)
        self.build(None)

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {"vocabulary": dataclasses.asdict(self.vocabulary)}

    def build(self, shape: Shape) -> None:
        for head, network in (self.posterior, self.text_encoder), (self.prior, self.graph_encoder):
            if head is not None and network is not None and not head.built:
                head.build((None, network.width))

    @property
    def term_names(self) -> Sequence[str]:
        return ("x_cycle", "y_cycle") if self.prior is None else ("x_cycle", "kl", "y_cycle")

    @property
    def parts(self) -> Mapping[str, Any]:
        writers = [self.graph_encoder, self.decoder, self.text_encoder, self.posterior, self.prior]
        return {"graph_to_text": writers, "text_to_graph": self.classifier}

    def term_weights(self, progress: Tensor) -> Mapping[str, Tensor]:
        return {"kl": value_at(self.kl_weight, progress)}

    def loss_terms(self, data: Any, seed: Seed, training: bool) -> dict[str, Tensor]:
        text, graph = data
        text_seed, graph_seed = split_seed(seed)
        return self._x_cycle(text, text_seed, training) | self._y_cycle(graph, graph_seed, training)

    def fork(self, graph: Features) -> Fork:
        """The prior over z, and the decoder, for a batch of graph features."""
        encoded = self.graph_encoder(graph)
        prior = None if self.prior is None else self.prior(encoded["nodes"][:, -1])
        return Fork(lambda z: self.decoder(encoded, z=z), prior)

    def verbalize(
        self, graphs: Sequence[Any], variations: int = 1, seed: int = 0, distinct: bool = True
    ) -> list[list[str]]:
        """`variations` texts for each graph, a list of [subject, relation, object].

        The first is written at the mean of p(z | graph), and the others at draws from it. A
        graph's texts do not depend on the other graphs.

        Args:
            distinct: Where a draw repeats an earlier text, use another beam if one is nearly as
                likely.
        """
        return self._translator.verbalize([*map(as_graph, graphs)], variations, seed, distinct)

    def extract(self, texts: Sequence[Any]) -> list[list[Triple]]:
        """The triples of each text: a string, or `{"text": ..., "entities": [...]}`.

        Without a list, the entities are the names from the training graphs that the text holds.
        """
        if isinstance(texts, str):
            raise TypeError("`extract` takes a list of texts.")
        return self._translator.extract([*map(as_text, texts)])

    def write(self, graph: Features, noise: Tensor) -> Tensor:
        """Beam search tokens (graphs, beams, length), at z = mean + deviation * `noise`.

        A beam far less likely than the best, which tends to repeat or misstate a fact, is replaced
        by the best.
        """
        fork = self.fork(graph)
        z = None if fork.prior is None else fork.prior.mean() + fork.prior.stddev() * noise
        tokens, scores = fork.decode(z).search(BEAMS)
        log_prob = scores * ops.sum(ops.cast(tokens != 0, "float32"), axis=-1)
        plausible = log_prob >= log_prob[:, :1] - _RUNNER_UP_NATS
        return ops.where(plausible[..., None], tokens, tokens[:, :1])

    def noise(self, variation: Tensor, seed: Tensor) -> Tensor:
        """The noise of a variation, the same for every graph. Variation 0 has none."""
        key = as_seed(ops.stack([ops.cast(seed, "int32"), ops.cast(variation, "int32")]))
        drawn = tfd.Normal(0.0, 1.0).sample(self.decoder.latent, seed=key)
        return ops.where(variation > 0, drawn, 0.0)

    def batches(
        self, texts: Sequence[Any], graphs: Sequence[Any], batch_size: int = 32, seed: int = 0
    ) -> Iterator[tuple[Features, Features]]:
        """Endless unpaired batches. Under XLA they come in four shapes, to compile four times."""
        return unpaired_batches(
            Pile.of_texts(self.codec, [*map(as_text, texts)]),
            Pile.of_graphs(self.codec, [*map(as_graph, graphs)]),
            batch_size,
            seed,
            _XLA_SHAPES if self.jit_compile else None,
        )

    def fit(self, x: Any, y: Any = None, batch_size: int | None = None, **kwargs: Any) -> Any:
        """Train on texts `x` and graphs `y`, or on a pipeline of `batches`.

        An epoch is a pass over the larger collection. `validation_data` is a pair of collections.
        """
        if y is None:
            return super().fit(x, **kwargs)
        size = batch_size or 32
        if isinstance(held_out := kwargs.get("validation_data"), tuple | list):
            kwargs["validation_data"] = self._one_pass(held_out[0], held_out[1], size)
        kwargs.setdefault("steps_per_epoch", epoch_steps(x, y, size))
        # A later call must not begin with the same batches again.
        seed = (self.seed or 0) + int(self.optimizer.iterations)
        pipeline = as_pipeline(self.batches(x, y, size, seed), varying=True)
        return super().fit(pipeline, **kwargs | {"shuffle": False})

    def evaluate(self, x: Any, y: Any = None, batch_size: int | None = None, **kwargs: Any) -> Any:
        """The loss terms on texts `x` and graphs `y`, or on a pipeline of `batches`."""
        return super().evaluate(
            x if y is None else self._one_pass(x, y, batch_size or 32), **kwargs
        )

    def predict(self, x: Sequence[Any], **_: Any) -> list[str]:
        """The best text for each graph."""
        return [texts[0] for texts in self.verbalize(x)]

    def _one_pass(self, texts: Sequence[Any], graphs: Sequence[Any], size: int) -> Any:
        batches = itertools.islice(
            self.batches(texts, graphs, size), epoch_steps(texts, graphs, size)
        )
        return as_pipeline(list(batches), varying=True)

    def _hide(self, names: Tensor, training: bool, seed: Seed) -> Tensor:
        if not training:
            return names
        return middle.forget_names(names, self.codec.word_shapes, self.name_dropout, seed)

    def _x_cycle(self, text: Features, seed: Seed, training: bool) -> dict[str, Tensor]:
        """Text to graph to text. The graph is discrete, so only the writers learn."""
        seeds = split_seed(seed, 4)
        names = self._hide(text["entity_words"], training, seeds[0])
        graph = self.classifier(text, training=False).mode(limit=ops.shape(names)[1])
        spelling = self.codec.relation_words().astype(np.int32)
        graph |= {
            "entity_words": names,
            "relation_words": ops.take(spelling, graph["relations"], 0),
        }
        tokens = middle.point_at_relations(text["tokens"], graph)
        if training:
            graph["relations"] = middle.forget_relations(graph, tokens, self.name_dropout, seeds[1])
            graph["relation_words"] = self._hide(graph["relation_words"], training, seeds[2])
        # A word that occurs in names but is too rare to be written counts as unknown.
        unspoken = tokens >= self.decoder.words
        shapes = ops.take(self.codec.word_shapes, ops.maximum(tokens, 0))
        tokens = ops.where(unspoken, shapes, tokens)
        posterior = None
        if self.posterior is not None and self.text_encoder is not None:
            read = self.text_encoder(text | {"entity_words": names}, training=training)
            posterior = self.posterior(read["summary"])
        terms = x_cycle({"tokens": tokens}, self.fork(graph), posterior, seeds[3])
        terms["x_cycle"] /= ops.mean(ops.sum(ops.cast(tokens != 0, "float32"), axis=1))
        return terms

    def _y_cycle(self, graph: Features, seed: Seed, training: bool) -> dict[str, Tensor]:
        """Graph to text to graph. The text is discrete, so only the classifier learns."""
        name_seed, cycle_seed = split_seed(seed)
        share = value_at(self.rule_based_share, self.progress) if training else 0.0
        names = self._hide(graph["entity_words"], training, name_seed)

        def realise(wordings: Any, seed: Seed) -> Features:
            tokens = wordings.mode()
            by_rule = middle.rule_based(graph, ops.shape(tokens)[1])
            tokens = ops.where(middle.chance(share, tokens[:, :1], seed), by_rule, tokens)
            tokens = middle.spell_out_relations(tokens, graph)
            # XLA needs shapes that do not depend on values. Elsewhere, padding is wasted work.
            tokens = tokens if self.jit_compile else trim(ops, tokens, LENGTH_STEP)
            return {"tokens": tokens, "entity_words": names}

        classify = functools.partial(self.classifier, training=training)
        return y_cycle(graph, self.fork(graph), realise, classify, cycle_seed)
