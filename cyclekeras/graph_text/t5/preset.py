"""Settings for `T5GraphText`, and the model that they make of a trained LSTM cycle."""

import dataclasses
import math
from collections.abc import Iterable
from typing import Any

import keras
import numpy as np
from keras import ops

from cyclekeras.conditionals.gaussian import Gaussian
from cyclekeras.errors import InputError
from cyclekeras.graph_text.corpus import as_text
from cyclekeras.graph_text.model import GraphText
from cyclekeras.graph_text.preprocessing.build_vocabulary import count_text_words
from cyclekeras.graph_text.preprocessing.string_ops import StringOps
from cyclekeras.graph_text.preset import GraphTextPreset
from cyclekeras.graph_text.t5.checkpoints import load_t5
from cyclekeras.graph_text.t5.model import T5GraphText
from cyclekeras.graph_text.t5.tokenizer import UNKNOWN_PIECE, Pieces, UnigramTokenizer
from cyclekeras.graph_text.t5.transformer import T5
from cyclekeras.graph_text.t5.writer import T5Writer
from cyclekeras.training.schedule import Schedule

_READER_RATE = 0.1
_MOST_UNKNOWN_WORDS = 0.05
_WORDS_A_CUT = 2000


@dataclasses.dataclass(frozen=True)
class T5Preset(GraphTextPreset):
    """`build` gives the cheap LSTM cycle. Once that is trained, `take_over` hands it to T5.

    Attributes:
        t5: Where the weights come from. See `load_t5`.
        t5_rate: Adam's peak rate for T5.
    """

    t5: str = "google-t5/t5-small"
    t5_rate: float = 8e-4

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.graph_encoder != "dense":
            raise InputError("T5 reads the graph itself, and takes no graph encoder")

    def take_over(self, warm_up: GraphText, texts: Iterable[Any], seed: int = 0) -> T5GraphText:
        """A compiled model with copies of the readers of `warm_up`, and T5 as its writer."""
        keras.utils.set_random_seed(seed)
        backbone, pieces = load_t5(self.t5)
        latent = warm_up.decoder.latent
        policy: dict[str, Any] = {"dtype": self.dtype}
        embeddings = ops.convert_to_numpy(backbone.token_embedding.embeddings)
        rate = [(0, 0.05), (0.03, 1), (0.3, 1), (1, 0.02)]
        readers = Schedule([(progress, _READER_RATE * value) for progress, value in rate])
        model = T5GraphText(
            warm_up.vocabulary,
            pieces,
            decoder=T5Writer(
                T5(backbone, **policy),
                spoken_pieces(pieces, texts),
                latent,
                math.ceil(2.5 * warm_up.vocabulary.tokens_per_node) + 3,
                float(np.std(embeddings)),
                **policy,
            ),
            classifier=_copy(warm_up.classifier),
            tagger=_copy(warm_up.tagger),
            text_encoder=_copy(warm_up.text_encoder),
            posterior=_copy(warm_up.posterior),
            prior=Gaussian(units=latent, **policy) if latent else None,
            kl_weight=self.kl_weight,
            rule_based_share=0.1,
            name_dropout=self.name_dropout,
            supervision=warm_up.supervision,
            least_probability=self.least_probability,
            rates={"graph_to_text": Schedule(rate), "text_to_graph": readers, "tagger": readers},
            clip_norm=1.0,
            seed=seed,
            name="t5_graph_text",
            **policy,
        )
        model.compile(keras.optimizers.Adam(self.t5_rate, beta_2=0.98))
        return model

    def check(self, texts: Iterable[Any]) -> None:
        """Raise now, and not after the warm-up, if T5 cannot be had or cannot write these texts."""
        spoken_pieces(load_t5(self.t5)[1], texts)


def spoken_pieces(pieces: Pieces, texts: Iterable[Any]) -> list[int]:
    """The ids of the pieces that the texts use."""
    str_ops = StringOps()
    counts = count_text_words(map(as_text, texts))
    words, tokenizer = sorted(counts, key=len), UnigramTokenizer(pieces, str_ops)
    spoken, unknown = set(), 0
    for start in range(0, len(words), _WORDS_A_CUT):
        some = words[start : start + _WORDS_A_CUT]
        ids = tokenizer.cut(str_ops.strings(some))
        spoken |= set(ids.ravel().tolist())
        # Names are copied, so only the other words have to be spelt.
        lost = (word for word, row in zip(some, ids, strict=True) if UNKNOWN_PIECE in row)
        unknown += sum(counts[word] for word in lost if word == word.lower())
    if (share := unknown / counts.total()) > _MOST_UNKNOWN_WORDS:
        raise InputError(
            f"this T5 cannot spell {share:.0%} of the texts' words; use the LSTM, or a T5 of "
            "their language"
        )
    return sorted(spoken)


def _copy(layer: keras.Layer | None) -> Any:
    if layer is None:
        return None
    copy = layer.from_config(layer.get_config())
    if not copy.built:
        copy.build_from_config(layer.get_build_config())
    copy.set_weights(layer.get_weights())
    return copy
