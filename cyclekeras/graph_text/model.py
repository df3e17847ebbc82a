"""CycleCVAE between texts and knowledge graphs, on lists of strings."""

import dataclasses
import functools
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Literal, Self, override

import keras
from keras import ops

from cyclekeras.backend import Seed, Shape, Tensor, as_number, as_seed, register, tfd
from cyclekeras.conditionals.cycle import Fork
from cyclekeras.graph_text import fitting, growth
from cyclekeras.graph_text.corpus import Fact, Text, Triple, as_pair
from cyclekeras.graph_text.cycles import Cycles
from cyclekeras.graph_text.files.shards import CorpusCache, corpus_stream
from cyclekeras.graph_text.inputs import BATCH_SIZE, Collections, as_documents, as_graphs, as_texts
from cyclekeras.graph_text.networks.base import Network
from cyclekeras.graph_text.preprocessing.bucketing import CHUNK_ROWS
from cyclekeras.graph_text.preprocessing.encoded_corpus import (
    EncodedCorpus,
    draw_apart,
    pair_rows,
)
from cyclekeras.graph_text.preprocessing.features import Features
from cyclekeras.graph_text.preprocessing.preprocessor import Preprocessor
from cyclekeras.graph_text.preprocessing.string_ops import StringOps
from cyclekeras.graph_text.preprocessing.vocabulary import Vocabulary
from cyclekeras.graph_text.pretrained.encoder import PretrainedEncoder
from cyclekeras.graph_text.reading.entity_tagger import TagDistribution
from cyclekeras.graph_text.translator import RoundTrip, Translator
from cyclekeras.serving.endpoint import Endpoint
from cyclekeras.training.model import Model
from cyclekeras.training.schedule import Schedule, value_at

_XLA_SHAPES = 4
_TAGGER_DEPTH = 1
BEAMS = 5
_RUNNER_UP_NATS = 3.0
_RULE_BASED_SHARE = Schedule([(0.15, 1), (0.3, 0.5)])
# The plainest denial counts three times.
_DENIALS = (
    *["not"] * 3,
    *["never", "no", "non", "neither", "nor", "without", "isn't", "wasn't", "didn't"],
)


@register
class GraphText(Model):
    """Learns to verbalise graphs and to extract triples, from unpaired texts and graphs.

        x_cycle, kl:  text -> graph -> text;  -log p(text | graph, z) + KL(q(z|text) || p(z|graph))
        y_cycle:      graph -> text -> graph;  -log p(graph | text)

    This is the CycleCVAE of Guo et al., *Fork or Fail* (supplement, sections 8 and 9).
    `GraphTextPreset().build(texts, graphs)` makes one. Then `fit(texts, graphs)`, `verbalize`,
    `extract`, `save` and `export`. The terms are `x_cycle` (per token), `kl`, `y_cycle` and
    `tagger`, and with pairs `paired_text` and `paired_graph`.

    Args:
        graph_encoder: A `GraphEncoder`, or a layer with the same outputs.
        decoder: A `TextDecoder`: p(text | graph, z).
        classifier: A `RelationMatcher`, or the paper's `RelationClassifier`: p(graph | text).
        text_encoder: A `TextEncoder`, whose summary the posterior reads.
        posterior: q(z | text). None, with no `text_encoder` and `prior`, gives the plain cycle.
        prior: p(z | graph), from the graph's root.
        rule_based_share: The share of graphs whose y-cycle goes through a template in place of
            generated text. It starts the cycle, and ties relations to their words.
        name_dropout: How often training hides a name, to prepare for new ones.
        tagger: An `EntityTagger`, which learns from the y-cycle's texts to find new names.
        supervision: Whether batches hold no pairs, some beside the two collections, or only pairs.
        least_probability: `extract` gives no triple that is less likely. Below 0.5, it gives each
            entity its likeliest one.
        memory: A `FactMemory`, which a `RelationMatcher` needs in training.
        denials: Words that deny a fact, in the language of the texts.

    Example:
        >>> texts, graphs = ck.data.unpair(ck.data.toy_corpus(20))
        >>> model = ck.models.GraphTextPreset(width=8, reader="lstm", heads=1).build(texts, graphs)
        >>> model.term_names
        ('x_cycle', 'kl', 'y_cycle', 'tagger')
    """

    derived_arguments: tuple[str, ...] = ("vocabulary",)
    varying_shapes = True
    written_together = CHUNK_ROWS
    cycles = Cycles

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
        least_probability: float = 0.4,
        memory: keras.Layer | None = None,
        denials: Sequence[str] = _DENIALS,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        if len({text_encoder is None, posterior is None, prior is None}) > 1:
            raise ValueError("Give all of `text_encoder`, `posterior` and `prior`, or none.")
        if (memory is not None) != getattr(classifier, "reads_names", False):
            raise ValueError("Give a `memory` with a RelationMatcher, and none otherwise.")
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
        self.memory = memory
        self.denials = list(denials)
        self.build(None)

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {"vocabulary": dataclasses.asdict(self.vocabulary)}

    @classmethod
    @override
    def from_config(cls, config: dict[str, Any]) -> Self:
        return super().from_config({"least_probability": 0.0} | config)  # Format 0 had no floor.

    @override
    def build(self, shape: Shape) -> None:
        reads_graph = self.graph_encoder or self.decoder
        for head, network in (self.posterior, self.text_encoder), (self.prior, reads_graph):
            if head is not None and network is not None and not head.built:
                head.build((None, network.width))
        for layer in self.layers:
            if isinstance(layer, Network):
                layer.build(shape)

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
        parts = {"graph_to_text": writers, "text_to_graph": self.classifier, "tagger": self.tagger}
        encoder = getattr(self.classifier, "encoder", None)
        return parts | ({"pretrained": encoder} if isinstance(encoder, PretrainedEncoder) else {})

    def term_weights(self, progress: Tensor) -> Mapping[str, Tensor]:
        return {"kl": value_at(self.kl_weight, progress)}

    @override
    def loss_terms(self, data: Any, seed: Seed, training: bool) -> dict[str, Tensor]:
        return self.cycles(self).loss_terms(data, seed, training)

    @override
    def split_sample_weight(self, data: Any) -> tuple[Any, None]:
        """A batch's third part is its pairs."""
        parts = [part for part in data if part is not None] if isinstance(data, tuple) else [data]
        return parts if len(parts) > 1 else parts[0], None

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
        texts = fork.decode(z)
        tokens, scores = texts.search(BEAMS)
        lengths = ops.sum(ops.cast(tokens != 0, "float32"), axis=-1)
        log_prob = scores * lengths**texts.length_penalty
        plausible = log_prob >= log_prob[:, :1] - _RUNNER_UP_NATS
        return ops.where(plausible[..., None], tokens, tokens[:, :1])

    def read(self, text: Features, schema: Features, threshold: Tensor) -> Features:
        """The triples of a batch of texts and their `confidence`, (texts, triples), best first.

        A relation is numbered `FIRST_RELATION` plus its position in the schema. 0 is padding.
        Any triples that `text` has come last, with their confidence.
        """
        return self.classifier.read(text, schema, threshold)

    def tag(self, text: Features) -> Tensor:
        """The tagger's answers (texts, length) for `Preprocessor.tagger_inputs`."""
        return self.tags(text).mode()

    def tags(self, text: Features, training: bool = False) -> TagDistribution:
        """The tagger's distribution. It builds on the frozen layers of a pretrained encoder."""
        assert self.tagger is not None
        context = None
        if getattr(self.tagger, "context", 0):
            encoder, vectors = self.classifier.encoder, self.classifier.pooled(text["reader_words"])
            context = ops.stop_gradient(encoder(vectors, text["words"] != 0, depth=_TAGGER_DEPTH))
        return self.tagger(text["words"], context, training=training)

    def write_variation(self, graph: Features, variation: Tensor, seed: Tensor) -> Tensor:
        return self.write(graph, self.noise(variation, seed))

    def noise(self, variation: Tensor, seed: Tensor) -> Tensor:
        """The noise of a variation, the same for every graph. Variation 0 has none."""
        key = as_seed(ops.stack([ops.cast(seed, "int32"), ops.cast(variation, "int32")]))
        drawn = tfd.Normal(0.0, 1.0).sample(self.decoder.latent, seed=key)
        return ops.where(variation > 0, drawn, 0.0)

    def verbalize(
        self,
        graphs: Sequence[Any],
        variations: int = 1,
        seed: int = 0,
        distinct: bool = True,
        check: bool = True,
    ) -> list[list[str]]:
        """`variations` texts for each graph, a list of [subject, relation, object].

        The first is written at the mean of p(z | graph), and the others at draws from it. A
        graph's texts do not depend on the other graphs.

        Args:
            distinct: Where a draw repeats an earlier text, use another beam if one is nearly as
                likely.
            check: Read each text back. Where none states its facts, state them plainly.
        """
        return Translator(self).verbalize(as_graphs(graphs), variations, seed, distinct, check)

    def rank(
        self, graphs: Sequence[Any], variations: int = 1, seed: int = 0
    ) -> list[list[RoundTrip]]:
        """The distinct texts that `verbalize` gives each graph, the most faithful first."""
        return Translator(self).rank(as_graphs(graphs), variations, seed)

    def round_trips(self, graphs: Sequence[Any], texts: Sequence[str]) -> list[RoundTrip]:
        """Whether each text states its graph and nothing else, whoever wrote it."""
        checked = [text.text for text in as_documents(texts)]
        return Translator(self).round_trips(as_graphs(graphs), checked)

    def with_entities(self, texts: Sequence[Any]) -> list[Text]:
        """The texts, where those without a list of entities get the one that `extract` finds."""
        given = as_documents(texts)
        found = iter(Translator(self).find([text for text in given if not text.entities]))
        return [text if text.entities else next(found) for text in given]

    def extract(
        self,
        texts: Sequence[Any],
        relations: Sequence[str] | None = None,
        threshold: float | None = None,
    ) -> list[list[Triple]]:
        """The triples of each text: a string, or `{"text": ..., "entities": [...]}`.

        Without a list, the entities are the names from the training graphs that the text holds,
        and the new ones that the tagger finds.

        Args:
            relations: The relations to look for. By default, those of the training graphs.
            threshold: The least confidence of a triple. By default, `least_probability`.
        """
        found = self.facts(texts, relations, threshold)
        return [[fact.triple for fact in facts] for facts in found]

    def facts(
        self,
        texts: Sequence[Any],
        relations: Sequence[str] | None = None,
        threshold: float | None = None,
    ) -> list[list[Fact]]:
        """As `extract`, with each triple's confidence and evidence. The surest comes first."""
        return Translator(self).facts(as_documents(texts), relations, threshold)

    def batches(
        self,
        texts: Sequence[Any],
        graphs: Sequence[Any],
        batch_size: int = BATCH_SIZE,
        seed: int = 0,
        pairs: Sequence[Any] = (),
    ) -> Iterable[tuple[Features, ...]]:
        """Endless batches. Under XLA they come in four shapes, to compile four times.

        Args:
            pairs: `Entry`s, or `{"triples": ..., "text": ...}`, for a model built with some.
        """
        if bool(pairs) == (self.supervision == "none"):
            raise ValueError("Give `pairs` both when the model is built and when it is trained.")

        def draw(texts: Any, graphs: Any, seed: int, aloud: bool = False) -> Any:
            preprocessor, corpora = self.preprocessor, []
            if self.supervision != "only":
                of_texts = EncodedCorpus.of_texts(preprocessor, as_texts(texts), aloud)
                of_graphs = EncodedCorpus.of_graphs(preprocessor, as_graphs(graphs), aloud)
                corpora += [(of_texts, batch_size), (of_graphs, batch_size)]
            if pairs:
                corpus = EncodedCorpus.of_pairs(preprocessor, [*map(as_pair, pairs)])
                corpora.append((corpus, pair_rows(corpus, batch_size) if corpora else batch_size))
            return draw_apart(corpora, seed, _XLA_SHAPES if self.jit_compile else None)

        if isinstance(texts, CorpusCache) or isinstance(graphs, CorpusCache):
            texts = texts if isinstance(texts, CorpusCache) else as_texts(texts)
            return corpus_stream([texts, graphs], batch_size, seed, draw, self.jit_compile)
        return draw(texts, graphs, seed, aloud=True)

    def learn_spellings(self, texts: Iterable[Text]) -> None:
        """Let a writer of subwords use those of these texts too."""

    def epoch_steps(self, data: Collections, batch_size: int | None) -> int:
        return data.epoch_steps(batch_size)

    @override
    def fit(self, *args: Any, pairs: Any = None, **kwargs: Any) -> Any:
        """Train on texts `x`, graphs `y` and any `pairs`, or on a pipeline of `batches`.

        Each may be a list, a DataFrame or a `tf.data` pipeline of strings or dicts. An epoch is a
        pass over the largest collection. `validation_data` is (texts, graphs), and for a model that
        takes pairs (texts, graphs, pairs).

        A model that has been trained takes on the data's new relations, words and names.
        """
        prepare = growth.go_on if as_number(self.progress) > 0 else None
        return super().fit(**fitting.fit_options(self, args, kwargs, pairs, prepare))

    @override
    def evaluate(self, *args: Any, pairs: Any = None, **kwargs: Any) -> Any:
        """The loss terms on texts `x`, graphs `y` and any `pairs`, or on a pipeline."""
        return super().evaluate(**fitting.evaluate_options(self, args, kwargs, pairs))

    @override
    def predict(self, x: Any, *args: Any, **kwargs: Any) -> list[str]:
        """The best text for each graph."""
        fitting.check_predict_options(args, kwargs)
        return [texts[0] for texts in self.verbalize(x)]

    predict_on_batch = predict

    @property
    @override
    def exported_variables(self) -> list[keras.Variable]:
        """Not the memory, from which one could tell whether the graphs hold a fact."""
        private = {*map(id, self.memory.variables)} if self.memory else set()
        return [variable for variable in self.variables if id(variable) not in private]

    @override
    def endpoints(self, include_names: bool = False) -> dict[str, Endpoint]:
        from cyclekeras.graph_text.export.signatures import endpoints  # It needs TensorFlow.

        return endpoints(self, include_names)

    _as_batch = fitting.one_batch
