"""The graph and text cycle with T5 as its writer."""

import dataclasses
import functools
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
from keras import ops

from cyclekeras.backend import Seed, Tensor, register
from cyclekeras.conditionals.cycle import Fork
from cyclekeras.graph_text.corpus import Text
from cyclekeras.graph_text.cycles import Cycles
from cyclekeras.graph_text.model import GraphText
from cyclekeras.graph_text.preprocessing.features import Features, map_features
from cyclekeras.graph_text.preprocessing.string_ops import StringOps, compact
from cyclekeras.graph_text.preprocessing.vocabulary import END, FIRST_SHAPE, FIRST_WORD, Vocabulary
from cyclekeras.graph_text.t5.preprocessor import SubwordPreprocessor, linearise
from cyclekeras.graph_text.t5.spoken import subwords_of
from cyclekeras.graph_text.t5.tokenizer import SubwordVocabulary
from cyclekeras.graph_text.token_ops import replace_phrases


class T5Cycles(Cycles):
    """The loss terms where the writer's tokens are subwords, and the readers' are words."""

    rows_per_decoded_graph = 4

    def _decoder_targets(
        self, text: Features, graph: Features, seed: Seed, training: bool
    ) -> tuple[Tensor, Features]:
        graph = graph | {"entity_subwords": text["entity_subwords"]}
        if "source" not in graph:
            relations = ops.take(
                self.model.preprocessor.relation_subwords(), graph["relations"], axis=0
            )
            graph |= map_features(self._tight, linearise(ops, graph, relations))
        return text["subwords"], graph

    def _as_words(self, tokens: Tensor) -> Tensor:
        # A token such as ")." holds two of the readers' words.
        table = self.model.preprocessor.split_at_words(self.model.decoder.spoken)
        split = ops.take(table, ops.maximum(tokens, 0), axis=0)
        split += ops.pad(ops.minimum(tokens, 0)[..., None], [[0, 0], [0, 0], [0, len(table.T) - 1]])
        split = ops.reshape(split, (ops.shape(tokens)[0], -1))
        tokens = compact(ops, split, split != 0)[:, : ops.shape(tokens)[1]]
        spellings = self.model.preprocessor.word_subwords()
        ids = np.arange(len(spellings), dtype="int32") + FIRST_WORD
        others = ops.where(tokens > END, FIRST_SHAPE, tokens)
        return replace_phrases(tokens, spellings[None], ids, others)


@register
class T5GraphText(GraphText):
    """A `GraphText` whose p(text | graph, z) is a `T5Writer`. `T5Preset` makes one.

    Its loss terms are those of `GraphText`. Decoding with T5 is dear, so the y-cycle takes a
    quarter of each batch of graphs. q(z | text) comes trained and stays fixed: T5 writes so well
    without z that the KL term would empty it.

    Args:
        pieces: T5's subword tokens. The readers still work on the words of `vocabulary`.

    Example, on a tiny untrained T5:

        >>> import keras_hub, sentencepiece
        >>> sentencepiece.SentencePieceTrainer.train(
        ...     sentence_iterator=iter(["Ann knows Bo."]), model_prefix="tiny", vocab_size=12,
        ...     pad_id=0, eos_id=1, unk_id=2, bos_id=-1, normalization_rule_name="identity",
        ...     minloglevel=2)
        >>> keras_hub.models.T5Tokenizer("tiny.model").save_to_preset("tiny")
        >>> keras_hub.models.T5Backbone(12, 1, 2, 8, 16).save_to_preset("tiny")
        >>> texts = [{"text": "Ann knows Bo.", "entities": ["Ann", "Bo"]}]
        >>> preset = ck.models.T5Preset(t5="tiny", width=8, reader="lstm", latent=0, tagger=False)
        >>> model = preset.take_over(preset.build(texts, [[("Bo", "knows", "Ann")]]), texts)
        >>> type(model).__name__, type(model.decoder).__name__
        ('T5GraphText', 'T5Writer')
    """

    derived_arguments = ("vocabulary", "pieces", "graph_encoder")
    preprocessor: SubwordPreprocessor
    # Every graph of a batch pays for the cache and the steps of the largest.
    written_together = 12
    cycles = T5Cycles

    def __init__(
        self,
        vocabulary: Vocabulary | Mapping[str, Any],
        pieces: SubwordVocabulary | Mapping[str, Any],
        **kwargs: Any,
    ) -> None:
        super().__init__(vocabulary, graph_encoder=None, **kwargs)
        if isinstance(pieces, Mapping):
            # Files without this key hold models that were trained on words tokenised one by one.
            pieces = SubwordVocabulary(**{"split_at_punctuation": True, **pieces})
        self.pieces = pieces
        if self.text_encoder is not None and self.posterior is not None:
            self.text_encoder.trainable = self.posterior.trainable = False

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {"pieces": dataclasses.asdict(self.pieces)}

    def preprocessor_on(self, str_ops: StringOps, vocabulary: Vocabulary) -> SubwordPreprocessor:
        return SubwordPreprocessor(vocabulary, self.pieces, str_ops)

    def learn_spellings(self, texts: Iterable[Text]) -> None:
        spoken = {*self.decoder.spoken, *subwords_of(self.pieces, texts)}
        if len(spoken) > len(self.decoder.spoken):
            self.decoder.spoken = tuple(sorted(spoken))
            self.drop_graphs()

    def fork(self, graph: Features, training: bool = False) -> Fork:
        encoded = self.decoder.encode(graph)
        prior = None if self.prior is None else self.prior(encoded["nodes"][:, -1])
        return Fork(functools.partial(self.decoder.distribution, encoded), prior)
