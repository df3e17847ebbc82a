"""The baseline that treats graphs as a second language."""

import dataclasses
import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import keras
import numpy as np
from keras import ops

from cyclekeras.backend import Seed, Shape, Tensor, register
from cyclekeras.backend.config import default
from cyclekeras.errors import InputError
from cyclekeras.graph_text import fitting
from cyclekeras.graph_text.baselines import serial_graphs
from cyclekeras.graph_text.corpus import Triple, as_paired_text
from cyclekeras.graph_text.inputs import BATCH_SIZE, Collections, as_documents, as_graphs, as_texts
from cyclekeras.graph_text.model import BEAMS, GraphText
from cyclekeras.graph_text.preprocessing.bucketing import (
    encode_graphs,
    encode_texts,
    graph_size,
    size_buckets,
    text_size,
)
from cyclekeras.graph_text.preprocessing.build_vocabulary import build_vocabulary
from cyclekeras.graph_text.preprocessing.encoded_corpus import (
    LENGTH_STEP,
    EncodedCorpus,
    draw_apart,
)
from cyclekeras.graph_text.preprocessing.features import Features
from cyclekeras.graph_text.preprocessing.preprocessor import Preprocessor, pointer
from cyclekeras.graph_text.preprocessing.string_ops import trim
from cyclekeras.graph_text.preprocessing.vocabulary import FIRST_WORD, Vocabulary
from cyclekeras.graph_text.reading.text_encoder import TextEncoder
from cyclekeras.graph_text.token_ops import forget_names
from cyclekeras.graph_text.writing.text_decoder import TextDecoder, TextDistribution
from cyclekeras.training.model import Model
from cyclekeras.training.schedule import Schedule, value_at

TEXT, GRAPH = 1.0, -1.0

_WIDTH = 128
_NAME_DROPOUT = default(GraphText, "name_dropout")
_BACK_TRANSLATION_WEIGHT = Schedule([(0.1, 0), (0.2, 1)])


@register
class UMT(Model):
    """Unsupervised machine translation between texts and serialised graphs (Schmitt et al. 2020).

    One encoder and one decoder serve both languages; the decoder's z says which to write. The
    terms are `denoising` and `back_translation`, per token. `UMT.for_corpus` makes one.

    Example:
        >>> texts, graphs = ck.data.unpair(ck.data.toy_corpus(20))
        >>> ck.models.UMT.for_corpus(texts, graphs, width=8).term_names
        ('denoising', 'back_translation')
    """

    derived_arguments = ("vocabulary",)
    varying_shapes = True
    term_names = ("denoising", "back_translation")

    def __init__(
        self, vocabulary: Vocabulary | Mapping[str, Any], width: int = _WIDTH, **kwargs: Any
    ) -> None:
        super().__init__(**kwargs)
        known = Vocabulary(**vocabulary) if isinstance(vocabulary, Mapping) else vocabulary
        self.vocabulary = known
        self.width = width
        self.preprocessor = Preprocessor(known)
        # Only entities are nodes here, about half as many as in `tokens_per_node`.
        room = max(8, math.ceil(4 * known.tokens_per_node))
        policy = self.dtype_policy
        self.encoder = TextEncoder(known.size, width, 1, dtype=policy)
        self.decoder = TextDecoder(FIRST_WORD + known.spoken, width, 1, 4, room, dtype=policy)
        self.build(None)

    @classmethod
    def for_corpus(
        cls, texts: Sequence[Any], graphs: Sequence[Any], seed: int = 0, width: int = _WIDTH
    ) -> "UMT":
        """A compiled model whose vocabulary comes from two unpaired collections."""
        keras.utils.set_random_seed(seed)
        vocabulary = build_vocabulary(as_texts(texts), as_graphs(graphs))
        model = cls(
            serial_graphs.for_serial_graphs(vocabulary),
            width,
            rates={"translator": Schedule([(0, 0.1), (0.02, 1), (0.3, 1), (1, 0.02)])},
            clip_norm=1.0,
            seed=seed,
            name="umt",
        )
        model.compile(keras.optimizers.Adam(3e-3, beta_2=0.98), jit_compile=False)
        return model

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {"vocabulary": dataclasses.asdict(self.vocabulary)}

    def build(self, shape: Shape) -> None:
        for layer in self.layers:
            layer.build(shape)

    @property
    def warm_up(self) -> float:
        return _BACK_TRANSLATION_WEIGHT.points[-1][0]

    @property
    def parts(self) -> Mapping[str, Any]:
        return {"translator": [self.encoder, self.decoder]}

    def term_weights(self, progress: Tensor) -> Mapping[str, Tensor]:
        # At first, a translation is noise.
        return {"back_translation": value_at(_BACK_TRANSLATION_WEIGHT, progress)}

    def loss_terms(self, data: Any, seed: Seed, training: bool) -> dict[str, Tensor]:
        names, tokens, language = data["entity_words"], data["tokens"], data["language"][0]
        shapes = self.preprocessor.word_shapes
        names = forget_names(names, shapes, _NAME_DROPOUT * training, seed)
        unspoken = tokens >= self.decoder.words
        target: Features = {
            "tokens": ops.where(unspoken, ops.take(shapes, ops.maximum(tokens, 0)), tokens)
        }
        length = ops.mean(ops.sum(ops.cast(tokens != 0, "float32"), axis=1))

        def nll(source: Tensor) -> Tensor:
            texts = self.distribution({"tokens": source, "entity_words": names}, language, training)
            return -texts.log_prob(target) / length

        translated = self.distribution({"tokens": tokens, "entity_words": names}, -language).mode()
        if not self.jit_compile:
            translated = trim(ops, translated, LENGTH_STEP)
        return {"denoising": nll(data["noisy"]), "back_translation": nll(translated)}

    def distribution(
        self, source: Features, language: Tensor, training: bool = False
    ) -> TextDistribution:
        """What the decoder would write in `language`, attending to the entities and the tokens."""
        read = self.encoder(source, training=training)
        tokens, named = source["tokens"], source["entity_words"][:, :, 0] != 0
        own = ops.cumsum(ops.ones_like(named, "int32"), axis=1) - 1
        mentions = pointer(tokens)[:, None, :] == own[..., None]
        entities = read["names"] + self.encoder.mean_over(mentions, read["tokens"])
        encoded = {
            "nodes": [entities, read["tokens"], read["summary"][:, None]],
            "real": [named, tokens != 0, own[:, :1] == 0],
            "targets": [own, ops.maximum(pointer(tokens), -1), own[:, :1] - 1],
        }
        joined = {name: ops.concatenate(parts, axis=1) for name, parts in encoded.items()}
        z = language + ops.zeros_like(own[:, :1], "float32")
        return self.decoder(joined | {"due": named}, z=z)

    def batches(
        self,
        texts: Sequence[Any],
        graphs: Sequence[Any],
        batch_size: int = BATCH_SIZE,
        seed: int = 0,
    ) -> Iterator[Features]:
        """Endless batches, of texts and of serialised graphs by turns."""
        corpora = (
            EncodedCorpus.of_texts(self.preprocessor, as_texts(texts)),
            EncodedCorpus.of_graphs(self.preprocessor, as_graphs(graphs)),
        )
        rng = np.random.default_rng(seed)
        for text, graph in draw_apart([(corpus, batch_size) for corpus in corpora], seed):
            for side, language in (text, TEXT), (serial_graphs.serialize(graph, rng), GRAPH):
                yield {
                    "entity_words": side["entity_words"],
                    "tokens": side["tokens"],
                    "noisy": serial_graphs.corrupt(side["tokens"], rng),
                    "language": np.array([language], "float32"),
                }

    def epoch_steps(self, data: Collections, batch_size: int | None) -> int:
        """A step is one batch of one of the two languages."""
        return 2 * data.epoch_steps(batch_size)

    def fit(self, *args: Any, **kwargs: Any) -> Any:
        """Train on texts `x` and graphs `y`, or on a pipeline of `batches`."""
        return super().fit(**fitting.fit_options(self, args, kwargs))

    def evaluate(self, *args: Any, **kwargs: Any) -> Any:
        return super().evaluate(**fitting.evaluate_options(self, args, kwargs))

    _as_batch = fitting.one_batch

    def verbalize(
        self, graphs: Sequence[Any], variations: int = 1, seed: int = 0, distinct: bool = True
    ) -> list[list[str]]:
        """As `GraphText.verbalize`, but every variation is the best text."""
        return [[text] * variations for text in self.predict(graphs)]

    def predict(self, x: Any, *args: Any, **kwargs: Any) -> list[str]:
        """The best text for each graph."""
        fitting.check_predict_options(args, kwargs)
        graphs = as_graphs(x)
        texts: dict[int, Any] = {}
        for chunk in size_buckets(graphs, graph_size):
            features, nodes = encode_graphs(self.preprocessor, [graphs[i] for i in chunk])
            tokens = self._translated(serial_graphs.serialize(features), TEXT)
            tokens = np.where(tokens == serial_graphs.SEPARATOR, 0, tokens)
            texts.update(
                zip(chunk, self.preprocessor.decode_texts(tokens[:, None], nodes), strict=True)
            )
        return [texts[i][0] if graph else "" for i, graph in enumerate(graphs)]

    predict_on_batch = predict

    def extract(self, texts: Sequence[Any]) -> list[list[Triple]]:
        """As `GraphText.extract`. What is not a known relation between two entities is dropped."""
        relations = serial_graphs.relations_by_words(self.preprocessor, self.vocabulary)
        checked, found = [*map(as_paired_text, as_documents(texts))], {}
        for chunk in size_buckets(checked, text_size):
            features, entities = encode_texts(self.preprocessor, [checked[i] for i in chunk])
            rows = self._translated(features, GRAPH), entities.strings[entities.index]
            for position, tokens, names in zip(chunk, *rows, strict=True):
                triples = serial_graphs.parse(tokens, relations)
                found[position] = [Triple(names[s], r, names[o]) for s, r, o in triples if s != o]
        return [found[position] for position in range(len(checked))]

    def export(self, *args: Any, **kwargs: Any) -> None:
        raise InputError("UMT is a baseline for comparison, and cannot be exported")

    def _translate(self, source: Features, language: Tensor) -> Tensor:
        return self.distribution(source, language).search(BEAMS).tokens[:, 0]

    def _translated(self, source: Features, language: float) -> np.ndarray:
        source = {"tokens": source["tokens"], "entity_words": source["entity_words"]}
        return ops.convert_to_numpy(self.traced("_translate")(source, np.float32(language)))
