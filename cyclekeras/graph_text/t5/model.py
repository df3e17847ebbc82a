"""The graph and text cycle with T5 as its writer."""

import dataclasses
import functools
from collections.abc import Mapping
from typing import Any

import keras
import numpy as np
from keras import ops

from cyclekeras.backend import Seed, Tensor, register
from cyclekeras.conditionals.cycle import Fork
from cyclekeras.graph_text.model import GraphText
from cyclekeras.graph_text.preprocessing.preprocessor import Features
from cyclekeras.graph_text.preprocessing.string_ops import StringOps
from cyclekeras.graph_text.preprocessing.vocabulary import END, FIRST_SHAPE, FIRST_WORD, Vocabulary
from cyclekeras.graph_text.t5.preprocessor import SubwordPreprocessor, serialise
from cyclekeras.graph_text.t5.tokenizer import Pieces
from cyclekeras.graph_text.token_ops import replace_phrases

_ROWS_PER_DECODED_GRAPH = 4


@register
class T5GraphText(GraphText):
    """A `GraphText` whose p(text | graph, z) is a `T5Writer`. `T5Preset` makes one.

    Decoding with T5 is dear, so the y-cycle takes a quarter of each batch of graphs. q(z | text)
    comes trained and stays fixed: T5 writes so well without z that the KL term would empty it.

    Args:
        pieces: T5's word pieces. The readers still work on the words of `vocabulary`.
    """

    derived_arguments = ("vocabulary", "pieces", "graph_encoder")
    preprocessor: SubwordPreprocessor
    # Every graph of a batch pays for the cache and the steps of the largest.
    written_together = 12

    def __init__(
        self,
        vocabulary: Vocabulary | Mapping[str, Any],
        pieces: Pieces | Mapping[str, Any],
        **kwargs: Any,
    ) -> None:
        super().__init__(vocabulary, graph_encoder=None, **kwargs)
        self.pieces = Pieces(**pieces) if isinstance(pieces, Mapping) else pieces
        if self.text_encoder is not None and self.posterior is not None:
            self.text_encoder.trainable = self.posterior.trainable = False

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {"pieces": dataclasses.asdict(self.pieces)}

    def preprocessor_on(self, str_ops: StringOps, vocabulary: Vocabulary) -> SubwordPreprocessor:
        return SubwordPreprocessor(vocabulary, self.pieces, str_ops)

    def fork(self, graph: Features, training: bool = False) -> Fork:
        encoded = self.decoder.encode(graph)
        prior = None if self.prior is None else self.prior(encoded["nodes"][:, -1])
        return Fork(functools.partial(self.decoder.distribution, encoded), prior)

    def _decoder_targets(
        self, text: Features, graph: Features, seed: Seed, training: bool
    ) -> tuple[Tensor, Features]:
        graph = graph | {"entity_pieces": text["entity_pieces"]}
        if "source" not in graph:
            relations = ops.take(self.preprocessor.relation_pieces(), graph["relations"], axis=0)
            graph |= {k: self._tight(row) for k, row in serialise(ops, graph, relations).items()}
        return text["pieces"], graph

    def _as_words(self, tokens: Tensor) -> Tensor:
        spellings = self.preprocessor.word_pieces()
        ids = np.arange(len(spellings), dtype="int32") + FIRST_WORD
        others = ops.where(tokens > END, FIRST_SHAPE, tokens)
        return replace_phrases(tokens, spellings[None], ids, others)

    def _y_cycle(self, graph: Features, seed: Seed, training: bool) -> dict[str, Tensor]:
        some = keras.tree.map_structure(lambda x: x[::_ROWS_PER_DECODED_GRAPH], graph)
        return super()._y_cycle(some, seed, training)
