"""Sizes and rates for `GraphText`, and the model that they give for a corpus."""

import dataclasses
import functools
import math
from collections.abc import Mapping, Sequence
from typing import Any

import keras
import numpy as np

from cyclekeras.backend.config import default
from cyclekeras.conditionals.gaussian import Gaussian
from cyclekeras.errors import InputError
from cyclekeras.graph_text.files.shards import CorpusCache
from cyclekeras.graph_text.inputs import BATCH_SIZE, Collections
from cyclekeras.graph_text.model import GraphText
from cyclekeras.graph_text.networks.base import HEADS
from cyclekeras.graph_text.preprocessing.build_vocabulary import build_vocabulary
from cyclekeras.graph_text.preprocessing.lexicon import with_words_of
from cyclekeras.graph_text.preprocessing.reader_tokenizer import PREFIXES, ReaderTokenizer
from cyclekeras.graph_text.preprocessing.string_ops import StringOps
from cyclekeras.graph_text.preprocessing.tokens import Tokens
from cyclekeras.graph_text.preprocessing.vocabulary import FIRST_RELATION, FIRST_WORD, Vocabulary
from cyclekeras.graph_text.pretrained.checkpoints import load_encoder
from cyclekeras.graph_text.pretrained.encoder import PretrainedEncoder
from cyclekeras.graph_text.reading import templates
from cyclekeras.graph_text.reading.entity_tagger import EntityTagger
from cyclekeras.graph_text.reading.fact_memory import FactMemory
from cyclekeras.graph_text.reading.lstm_encoder import LSTMEncoder
from cyclekeras.graph_text.reading.relation_matcher import RelationMatcher
from cyclekeras.graph_text.reading.text_encoder import TextEncoder
from cyclekeras.graph_text.tfgnn.encoder import TFGNNEncoder
from cyclekeras.graph_text.writing.graph_encoder import GraphEncoder
from cyclekeras.graph_text.writing.text_decoder import TextDecoder
from cyclekeras.training.schedule import Schedule

_HASHES_PER_WORD, _MOST_HASHES = 16, 2**14
_SELF_TRAINED_TEMPERATURE = 3.0
_MASKS = ("[MASK]", "<mask>")


@dataclasses.dataclass(frozen=True)
class GraphTextPreset:
    """The defaults suit WebNLG on a CPU. `PAPER` has the paper's sizes.

    Attributes:
        latent: The size of z. 0 gives the plain cycle, CycleBase.
        expansion: The graph encoder's feed-forward width, in multiples of `width`.
        kl_weight: The final weight of the KL term, against a loss that is a mean over tokens.
        dtype: A Keras dtype policy, such as `mixed_bfloat16`.
        tagger: Whether to learn to find new names in texts that list none.
        graph_encoder: `dense`, or `tfgnn` for a `TFGNNEncoder`.
        least_probability: The least that an extracted triple must have. See `GraphText`.
        reader: A pretrained encoder, by its Hugging Face name or folder, or `lstm`.
        reader_layers: How many of that encoder's layers are used, at most.
        frozen_layers: How many of those are not trained.
        reader_rate: Adam's peak rate for the others.
        denials: Words that deny a fact, in the language of the texts.

    Example:
        >>> texts, graphs = ck.data.unpair(ck.data.toy_corpus(20))
        >>> preset = ck.models.GraphTextPreset(width=8, heads=1, reader="lstm")
        >>> preset.build(texts, graphs).decoder.width
        8
    """

    width: int = 256
    heads: int = HEADS
    expansion: int = 2
    latent: int = 10
    batch_size: int = BATCH_SIZE
    learning_rate: float = 1.5e-3
    kl_weight: float = default(GraphText, "kl_weight")
    name_dropout: float = default(GraphText, "name_dropout")
    dtype: str = "float32"
    tagger: bool = True
    graph_encoder: str = "dense"
    least_probability: float = default(GraphText, "least_probability")
    reader: str = "sentence-transformers/all-MiniLM-L6-v2"
    reader_layers: int = 3
    frozen_layers: int = 1
    reader_rate: float = 3e-4
    denials: tuple[str, ...] = default(GraphText, "denials")

    def __post_init__(self) -> None:
        sizes = self.width, self.heads, self.expansion, self.batch_size, self.learning_rate
        if (
            min(*sizes, self.reader_layers, self.reader_rate) <= 0
            or min(self.latent, self.kl_weight, self.name_dropout, self.frozen_layers) < 0
        ):
            raise InputError(f"sizes and rates must be positive: {self}")
        if self.width % (2 * self.heads):
            raise InputError(f"the width must be a multiple of twice the {self.heads} heads")
        if self.dtype not in ("float32", "mixed_bfloat16", "mixed_float16"):
            raise InputError("the dtype is float32, mixed_bfloat16 or mixed_float16")
        if not 0 <= self.least_probability < 1:
            raise InputError("the least probability is from 0 to below 1")
        if self.graph_encoder not in ("dense", "tfgnn"):
            raise InputError("the graph encoder is dense or tfgnn")

    def build(
        self,
        texts: Any,
        graphs: Any = None,
        seed: int = 0,
        pairs: Any = None,
        updates: Sequence[Any] = (),
    ) -> GraphText:
        """A compiled model whose vocabulary comes from two unpaired collections, and any pairs.

        With pairs and neither texts nor graphs, the model is supervised and has no cycles.
        `updates` are TF-GNN layers for a `TFGNNEncoder`, in place of its own.
        """
        data = Collections.of(texts, graphs, pairs)
        # Training sees a cache only a window at a time, and so cannot count it.
        aloud = any(isinstance(side, CorpusCache) for side in data.sides)
        vocabulary = build_vocabulary(*data.checked(), aloud, with_attributes=True)
        unpaired = len(data.texts) or len(data.graphs)
        supervision = "none" if not data.pairs else "some" if unpaired else "only"
        return self.for_vocabulary(vocabulary, seed, supervision, updates)

    def for_vocabulary(
        self,
        vocabulary: Vocabulary,
        seed: int = 0,
        supervision: Any = "none",
        updates: Sequence[Any] = (),
    ) -> GraphText:
        """A compiled model. See `GraphText` for `supervision`."""
        keras.utils.set_random_seed(seed)
        vocabulary = with_words_of([*templates.PHRASES, *self.denials], vocabulary)
        words, width, latent = vocabulary.size, self.width, self.latent
        relations = FIRST_RELATION + len(vocabulary.labels)
        policy: dict[str, Any] = {"dtype": self.dtype}
        rate = Schedule([(0, 0.1), (0.02, 1), (0.3, 1), (1, 0.02)])
        sparse = updates or self.graph_encoder == "tfgnn"
        encoder: Any = functools.partial(TFGNNEncoder, updates=updates) if sparse else GraphEncoder
        temperature = 1.0 if supervision == "only" else _SELF_TRAINED_TEMPERATURE
        matcher, tokenizer = self._reader(words, temperature)
        rates = dict.fromkeys(["graph_to_text", "text_to_graph", "tagger"], rate)
        if pretrained := self.reader != "lstm":
            rates["pretrained"] = rate.times(self.reader_rate / self.learning_rate)
        tagger_sizes = words, 2 * math.ceil(width / 4), pretrained * matcher.encoder.width
        model = GraphText(
            dataclasses.replace(vocabulary, reader_tokenizer=tokenizer),
            graph_encoder=encoder(words, relations, width, 2, self.heads, self.expansion, **policy),
            decoder=TextDecoder(
                FIRST_WORD + vocabulary.spoken,
                width,
                latent,
                self.heads,
                max(4, math.ceil(2 * vocabulary.tokens_per_node)),
                **policy,
            ),
            classifier=matcher,
            memory=FactMemory.of(vocabulary, matcher.encoder.width),
            denials=self.denials,
            text_encoder=TextEncoder(words, width, 1, **policy) if latent else None,
            posterior=Gaussian(units=latent, **policy) if latent else None,
            prior=Gaussian(units=latent, **policy) if latent else None,
            kl_weight=Schedule([(0, 0), (0.3, self.kl_weight)]),
            name_dropout=self.name_dropout,
            tagger=EntityTagger(*tagger_sizes, **policy) if self.tagger else None,
            supervision=supervision,
            least_probability=self.least_probability,
            rates=rates,
            clip_norm=1.0,
            seed=seed,
            name="graph_text",
            **policy,
        )
        model.compile(keras.optimizers.Adam(self.learning_rate, beta_2=0.98))
        return model

    def _reader(self, words: int, temperature: float) -> tuple[RelationMatcher, Mapping[str, Any]]:
        """The network that reads texts, and the description of its tokenizer."""
        policy: dict[str, Any] = {"dtype": self.dtype}
        tokenizer: Any
        if self.reader == "lstm":
            size, mention_id = min(_HASHES_PER_WORD * words, _MOST_HASHES), 1
            encoder = LSTMEncoder(size, self.width, **policy)
            tokenizer = {"kind": PREFIXES, "size": size}
        else:
            backbone, tokenizer = load_encoder(self.reader)
            depth = min(self.reader_layers, backbone.num_layers)
            layers = {"frozen": min(self.frozen_layers, depth), "depth": depth}
            encoder = PretrainedEncoder.of(backbone, tokenizer, **layers, **policy)
            tokens = tokenizer.get("tokens", ())
            masks = (number for number, token in enumerate(tokens) if token in _MASKS)
            mention_id = next(masks, None) or tokenizer["unknown_id"]
        stop = Tokens(np.array(["."], object), np.array(0))
        stop_id = int(ReaderTokenizer(tokenizer, StringOps()).words(stop)[0])
        matcher = RelationMatcher(encoder, self.width, mention_id, stop_id, temperature, **policy)
        return matcher, tokenizer


PAPER = GraphTextPreset(width=512, expansion=4, learning_rate=7e-4, tagger=False, reader="lstm")
