"""CycleCVAE between texts and knowledge graphs."""

import dataclasses
import functools
import itertools
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, Literal

import keras
import numpy as np
from keras import ops

from cyclekeras.backend import Seed, Shape, Tensor, as_pipeline, as_seed, register, split_seed, tfd
from cyclekeras.data.codec import Codec, Features
from cyclekeras.data.corpus import Text, Triple, as_graph, as_text
from cyclekeras.data.kit import Kit, trim
from cyclekeras.data.piles import LENGTH_STEP, Pile, as_pair, draw_apart, epoch_steps, pair_rows
from cyclekeras.data.vocabulary import Vocabulary
from cyclekeras.models.translator import RoundTrip, Translator
from cyclekeras.objectives import graph_text as middle
from cyclekeras.objectives.cycle import Fork, x_cycle, y_cycle
from cyclekeras.training.model import Model
from cyclekeras.training.schedule import Schedule, value_at

BEAMS = 5

_RUNNER_UP_NATS = 3.0
_XLA_SHAPES = 4
_LEAST_LOGIT = -3e4
_UNKNOWN_WORD_RATE = 0.06
_RULE_BASED_SHARE = Schedule([(0.02, 1), (0.1, 0.1)])


@register
class GraphText(Model):
    """Learns to verbalise graphs and to extract triples, from unpaired texts and graphs.

    `GraphTextPreset().build(texts, graphs)` makes one. Then `fit(texts, graphs)`, `verbalize`,
    `extract`, `save` and `export`. The terms are `x_cycle` (per token), `kl`, `y_cycle` and
    `tagger`, and with pairs `paired_text` and `paired_graph`.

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
        tagger: An `EntityTagger`, which learns from the y-cycle's texts to find new names.
        supervision: Whether batches hold no pairs, some beside the two collections, or only pairs.
    """

    derived_arguments = ("vocabulary",)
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
        self.build(None)

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {"vocabulary": dataclasses.asdict(self.vocabulary)}

    def build(self, shape: Shape) -> None:
        reads_graph = self.graph_encoder or self.decoder
        for head, network in (self.posterior, self.text_encoder), (self.prior, reads_graph):
            if head is not None and network is not None and not head.built:
                head.build((None, network.width))

    def codec_on(self, kit: Kit) -> Codec:
        """The conversions between this model's features and strings."""
        return Codec(self.vocabulary, kit)

    @functools.cached_property
    def codec(self) -> Codec:
        """Those conversions in NumPy."""
        return self.codec_on(Kit())

    @functools.cached_property
    def _translator(self) -> Translator:
        return Translator(self)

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
        text_seed, graph_seed, pair_seed = split_seed(seed, 3)
        if self.supervision == "only":
            return self._paired(data, pair_seed, training)
        text, graph, *pairs = data
        terms = self._x_cycle(text, text_seed, training) | self._y_cycle(
            graph, graph_seed, training
        )
        for pair in pairs:
            # A pair counts as much as a row of the cycles.
            rows = [ops.cast(ops.shape(x["tokens"])[0], "float32") for x in (pair, text)]
            for name, term in self._paired(pair, pair_seed, training).items():
                terms[name] = ops.mean(terms.get(name, 0.0)) + ops.mean(term) * rows[0] / rows[1]
        return terms

    def fork(self, graph: Features, training: bool = False) -> Fork:
        """The prior over z, and the decoder, for a batch of graph features."""
        assert self.graph_encoder is not None
        encoded = self.graph_encoder(graph, training=training)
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

    def rank(
        self, graphs: Sequence[Any], variations: int = 1, seed: int = 0
    ) -> list[list[RoundTrip]]:
        """For each graph, at most `variations` distinct texts, the most faithful first.

        The candidates are the beams of as many draws of z. Of equally faithful ones, the better
        beam goes first.
        """
        return self._translator.rank([*map(as_graph, graphs)], variations, seed)

    def round_trips(self, graphs: Sequence[Any], texts: Sequence[str]) -> list[RoundTrip]:
        """Whether extraction gives each graph back from its text, whoever wrote that."""
        checked = [as_text(text).text for text in texts]
        return self._translator.round_trips([*map(as_graph, graphs)], checked)

    def with_entities(self, texts: Sequence[Any]) -> list[Text]:
        """The texts, where those without a list of entities get the one that `extract` finds."""
        given = [*map(as_text, texts)]
        found = iter(self._translator.find([text for text in given if not text.entities]))
        return [text if text.entities else next(found) for text in given]

    def extract(self, texts: Sequence[Any]) -> list[list[Triple]]:
        """The triples of each text: a string, or `{"text": ..., "entities": [...]}`.

        Without a list, the entities are the names from the training graphs that the text holds,
        and the new ones that the tagger finds.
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

    def read(self, text: Features) -> Features:
        """The likely triples for a batch of text features."""
        return self.classifier(text).mode(floor=_LEAST_LOGIT)

    def tag(self, ids: Tensor) -> Tensor:
        """The tagger's answers for word ids (texts, length)."""
        assert self.tagger is not None
        return self.tagger(ids).mode()

    def noise(self, variation: Tensor, seed: Tensor) -> Tensor:
        """The noise of a variation, the same for every graph. Variation 0 has none."""
        key = as_seed(ops.stack([ops.cast(seed, "int32"), ops.cast(variation, "int32")]))
        drawn = tfd.Normal(0.0, 1.0).sample(self.decoder.latent, seed=key)
        return ops.where(variation > 0, drawn, 0.0)

    def batches(
        self,
        texts: Sequence[Any],
        graphs: Sequence[Any],
        batch_size: int = 32,
        seed: int = 0,
        pairs: Sequence[Any] = (),
    ) -> Iterator[tuple[Features, ...]]:
        """Endless batches. Under XLA they come in four shapes, to compile four times.

        Args:
            pairs: `Entry`s, or `{"triples": ..., "text": ...}`, for a model built with some.
        """
        if bool(pairs) == (self.supervision == "none"):
            raise ValueError("Give `pairs` both when the model is built and when it is trained.")
        piles = []
        if self.supervision != "only":
            piles.append((Pile.of_texts(self.codec, [*map(as_text, texts)]), batch_size))
            piles.append((Pile.of_graphs(self.codec, [*map(as_graph, graphs)]), batch_size))
        if pairs:
            pile = Pile.of_pairs(self.codec, [*map(as_pair, pairs)])
            piles.append((pile, pair_rows(pile, batch_size) if piles else batch_size))
        return draw_apart(piles, seed, _XLA_SHAPES if self.jit_compile else None)

    def fit(
        self,
        x: Any = None,
        y: Any = None,
        batch_size: int | None = None,
        pairs: Sequence[Any] = (),
        **kwargs: Any,
    ) -> Any:
        """Train on texts `x`, graphs `y` and any `pairs`, or on a pipeline of `batches`.

        An epoch is a pass over the largest collection. `validation_data` is (texts, graphs), and
        for a model that takes pairs (texts, graphs, pairs).
        """
        if y is None and not pairs:
            return super().fit(x, **kwargs)
        size, texts, graphs = batch_size or 32, () if x is None else x, () if y is None else y
        if isinstance(held_out := kwargs.get("validation_data"), tuple | list):
            kwargs["validation_data"] = self._one_pass(size, *held_out)
        kwargs.setdefault("steps_per_epoch", epoch_steps(texts, graphs, size, pairs))
        # A later call must not begin with the same batches again.
        seed = (self.seed or 0) + int(self.optimizer.iterations)
        pipeline = as_pipeline(self.batches(texts, graphs, size, seed, pairs), varying=True)
        return super().fit(pipeline, **kwargs | {"shuffle": False})

    def evaluate(
        self,
        x: Any = (),
        y: Any = None,
        batch_size: int | None = None,
        pairs: Sequence[Any] = (),
        **kwargs: Any,
    ) -> Any:
        """The loss terms on texts `x`, graphs `y` and any `pairs`, or on a pipeline."""
        if y is not None or pairs:
            x = self._one_pass(batch_size or 32, x, () if y is None else y, pairs)
        return super().evaluate(x, **kwargs)

    def predict(self, x: Sequence[Any], **_: Any) -> list[str]:
        """The best text for each graph."""
        return [texts[0] for texts in self.verbalize(x)]

    def _one_pass(
        self, size: int, texts: Sequence[Any], graphs: Sequence[Any], pairs: Sequence[Any] = ()
    ) -> Any:
        batches = self.batches(texts, graphs, size, pairs=pairs)
        steps = epoch_steps(texts, graphs, size, pairs)
        return as_pipeline(list(itertools.islice(batches, steps)), varying=True)

    def _hide(self, names: Tensor, training: bool, seed: Seed) -> Tensor:
        if not training:
            return names
        return middle.forget_names(names, self.codec.word_shapes, self.name_dropout, seed)

    def _tight(self, tokens: Tensor) -> Tensor:
        """XLA needs shapes that do not depend on values. Elsewhere, padding is wasted work."""
        return tokens if self.jit_compile else trim(ops, tokens, LENGTH_STEP)

    def _x_cycle(self, text: Features, seed: Seed, training: bool) -> dict[str, Tensor]:
        """Text to graph to text. The graph is discrete, so only the writers learn."""
        graph = self.classifier(text, training=False).mode(ops.shape(text["entity_words"])[1])
        spelling = self.codec.relation_words().astype(np.int32)
        graph["relation_words"] = ops.take(spelling, graph["relations"], 0)
        return self._retell(text, graph, seed, training)

    def _retell(
        self, text: Features, graph: Features, seed: Seed, training: bool
    ) -> dict[str, Tensor]:
        """`x_cycle` and `kl`, for writing each text from its graph."""
        name_seed, lesson_seed, z_seed = split_seed(seed, 3)
        names = {"entity_words": self._hide(text["entity_words"], training, name_seed)}
        tokens, graph = self._lesson(text, graph | names, lesson_seed, training)
        posterior = None
        if self.posterior is not None and self.text_encoder is not None:
            read = self.text_encoder(text | names, training=training)
            posterior = self.posterior(read["summary"])
        terms = x_cycle({"tokens": tokens}, self.fork(graph, training), posterior, z_seed)
        terms["x_cycle"] /= ops.mean(ops.sum(ops.cast(tokens != 0, "float32"), axis=1))
        return terms

    def _lesson(
        self, text: Features, graph: Features, seed: Seed, training: bool
    ) -> tuple[Tensor, Features]:
        """The tokens that the decoder has to write, and the graph as it gets to see it."""
        tokens = middle.point_at_relations(text["tokens"], graph)
        if training:
            relation_seed, word_seed = split_seed(seed)
            graph = graph | {
                "relations": middle.forget_relations(
                    graph, tokens, self.name_dropout, relation_seed
                ),
                "relation_words": self._hide(graph["relation_words"], training, word_seed),
            }
        # A word that occurs in names but is too rare to be written counts as unknown.
        shapes = ops.take(self.codec.word_shapes, ops.maximum(tokens, 0))
        return ops.where(tokens >= self.decoder.words, shapes, tokens), graph

    def _as_words(self, tokens: Tensor) -> Tensor:
        """What the decoder wrote, as the readers' tokens."""
        return tokens

    def _y_cycle(self, graph: Features, seed: Seed, training: bool) -> dict[str, Tensor]:
        """Graph to text to graph. The text is discrete, so only the readers learn."""
        name_seed, cycle_seed, tag_seed = split_seed(seed, 3)
        share = value_at(self.rule_based_share, self.progress) if training else 0.0
        text = {"entity_words": self._hide(graph["entity_words"], training, name_seed)}

        def realise(wordings: Any, seed: Seed) -> Features:
            tokens = self._as_words(wordings.mode())
            by_rule = middle.rule_based(graph, ops.shape(tokens)[1])
            tokens = ops.where(middle.chance(share, tokens[:, :1], seed), by_rule, tokens)
            text["tokens"] = self._tight(middle.spell_out_relations(tokens, graph))
            return text

        classify = functools.partial(self.classifier, training=training)
        terms = y_cycle(graph, self.fork(graph), realise, classify, cycle_seed)
        return terms | self._tagging(text, tag_seed, training)

    def _tagging(self, text: Features, seed: Seed, training: bool) -> dict[str, Tensor]:
        if self.tagger is None:
            return {}
        words, tags = middle.spell_out_entities(text)
        words = self._tight(words)
        # Generated texts have no unknown word outside names, but real ones do.
        unknown = middle.chance(_UNKNOWN_WORD_RATE if training else 0.0, words, seed)
        words = ops.where(unknown, ops.take(self.codec.word_shapes, words), words)
        tagged = self.tagger(words, training=training)
        return {"tagger": -tagged.log_prob(tags[:, : ops.shape(words)[1]])}

    def _paired(self, pair: Features, seed: Seed, training: bool) -> dict[str, Tensor]:
        """Both directions, supervised."""
        text_seed, name_seed, tag_seed = split_seed(seed, 3)
        terms = self._retell(pair, pair, text_seed, training)
        terms["paired_text"] = terms.pop("x_cycle")
        text = pair | {"entity_words": self._hide(pair["entity_words"], training, name_seed)}
        terms["paired_graph"] = -self.classifier(text, training=training).log_prob(pair)
        return terms | self._tagging(text, tag_seed, training)
