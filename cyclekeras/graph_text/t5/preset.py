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
from cyclekeras.graph_text.model import GraphText
from cyclekeras.graph_text.preset import GraphTextPreset
from cyclekeras.graph_text.t5.checkpoints import load_t5
from cyclekeras.graph_text.t5.model import T5GraphText
from cyclekeras.graph_text.t5.spoken import subwords_of
from cyclekeras.graph_text.t5.transformer import T5
from cyclekeras.graph_text.t5.writer import T5Writer
from cyclekeras.training.schedule import Schedule

_READER_RATE = 0.1


@dataclasses.dataclass(frozen=True)
class T5Preset(GraphTextPreset):
    """`build` gives the cheap LSTM cycle. Once that is trained, `take_over` hands it to T5.

    Attributes:
        t5: Where the weights come from. See `load_t5`.
        t5_rate: Adam's peak rate for T5.

    Example (`T5GraphText` has one of `take_over`):

        >>> preset = ck.models.T5Preset(t5="google/flan-t5-small", width=8, reader="lstm")
        >>> warm_up = preset.build(*ck.data.unpair(ck.data.toy_corpus(10)))
        >>> type(warm_up).__name__
        'GraphText'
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
        backbone, subwords = load_t5(self.t5)
        latent = warm_up.decoder.latent
        policy: dict[str, Any] = {"dtype": self.dtype}
        embeddings = ops.convert_to_numpy(backbone.token_embedding.embeddings)
        rate = Schedule([(0, 0.05), (0.03, 1), (0.3, 1), (1, 0.02)])
        rates = dict.fromkeys(warm_up.parts, rate.times(_READER_RATE)) | {"graph_to_text": rate}
        model = T5GraphText(
            warm_up.vocabulary,
            subwords,
            decoder=T5Writer(
                T5(backbone, **policy),
                subwords_of(subwords, texts),
                latent,
                math.ceil(2.5 * warm_up.vocabulary.tokens_per_node) + 3,
                float(np.std(embeddings)),
                **policy,
            ),
            classifier=_copy(warm_up.classifier),
            memory=_copy(warm_up.memory),
            denials=warm_up.denials,
            tagger=_copy(warm_up.tagger),
            text_encoder=_copy(warm_up.text_encoder),
            posterior=_copy(warm_up.posterior),
            prior=Gaussian(units=latent, **policy) if latent else None,
            kl_weight=self.kl_weight,
            rule_based_share=0.5,
            name_dropout=self.name_dropout,
            supervision=warm_up.supervision,
            least_probability=self.least_probability,
            rates=rates,
            clip_norm=1.0,
            seed=seed,
            name="t5_graph_text",
            **policy,
        )
        model.compile(keras.optimizers.Adam(self.t5_rate, beta_2=0.98))
        return model

    def check(self, texts: Iterable[Any]) -> None:
        """Raise now, and not after the warm-up, if T5 cannot be had or cannot write these texts."""
        subwords_of(load_t5(self.t5)[1], texts)


def _copy(layer: keras.Layer | None) -> Any:
    if layer is None:
        return None
    copy = layer.from_config(layer.get_config())
    if not copy.built:
        copy.build_from_config(layer.get_build_config())
    copy.set_weights(layer.get_weights())
    return copy
