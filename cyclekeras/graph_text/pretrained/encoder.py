"""A pretrained encoder as a layer that reads vectors."""

from collections.abc import Mapping
from typing import Any, Self

import keras
from keras import ops

from cyclekeras.backend import Tensor, register
from cyclekeras.errors import InputError
from cyclekeras.graph_text.networks.base import Network
from cyclekeras.graph_text.pretrained import bert
from cyclekeras.graph_text.pretrained.t5_encoder import T5EncoderBackbone
from cyclekeras.graph_text.t5 import transformer as t5


@register
class PretrainedEncoder(Network):
    """A BERT, RoBERTa, XLM-R or T5 encoder, without dropout, on embeddings that the caller builds.

    Its embeddings are frozen: tokens that fine-tuning never sees then stay in step with the rest.

    Args:
        backbone: From `load_encoder`.
        start_id: The token that goes before each text, if the model has one.
        end_id: The token that goes after it.
        frozen: How many of the lowest layers are not trained.
        depth: How many layers are used. By default, all.

    Example, on a tiny untrained backbone:

        >>> import keras_hub
        >>> from cyclekeras.graph_text.pretrained.encoder import PretrainedEncoder
        >>> encoder = PretrainedEncoder(keras_hub.models.BertBackbone(12, 2, 2, 8, 16), 2, 3)
        >>> ids = ops.array([[5, 6, 7, 0]])
        >>> tuple(encoder(encoder.embed(ids), ids != 0).shape)
        (1, 4, 8)
    """

    def __init__(
        self,
        backbone: keras.Model,
        start_id: int | None,
        end_id: int,
        frozen: int = 0,
        depth: int | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.backbone, self.width = backbone, backbone.hidden_dim
        self.start_id, self.end_id, self.frozen = start_id, end_id, frozen
        self._is_t5 = isinstance(backbone, T5EncoderBackbone)
        layers = self._transformer_layers()
        self.depth = len(layers) if depth is None else depth
        if frozen < 0 or not 0 < self.depth <= len(layers):
            raise InputError(f"cannot use {self.depth} of {len(layers)} layers and freeze {frozen}")
        self._freeze()

    @property
    def trainable(self) -> bool:
        return super().trainable

    @trainable.setter
    def trainable(self, value: bool) -> None:
        # Keras passes the value on to every sublayer, frozen ones too.
        keras.Layer.trainable.fset(self, value)
        self._freeze()

    @classmethod
    def of(cls, backbone: keras.Model, description: Mapping[str, Any], **kwargs: Any) -> Self:
        """From the results of `load_encoder`."""
        return cls(backbone, description["start_id"], description["end_id"], **kwargs)

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> Self:
        with t5.building_backbone():
            return super().from_config(config)

    def embed(self, ids: Tensor) -> Tensor:
        """The static embeddings of ids of any shape. Id 0 is padding, and gives zeros."""
        return self._embed(ids) * self.floats(ops.not_equal(ids, 0))[..., None]

    def call(
        self, vectors: Tensor, real: Tensor, training: bool | None = None, depth: int | None = None
    ) -> Tensor:
        """States for `vectors` (batch, length, width). Padding comes last, and gives zeros."""
        start = int(self.start_id is not None)
        places = ops.arange(ops.shape(real)[1] + start + 1)
        end = ops.sum(ops.cast(real, "int32"), axis=1, keepdims=True) + start
        vectors = ops.pad(self.floats(vectors), [[0, 0], [start, 1], [0, 0]])
        vectors = ops.where((places == end)[..., None], self._embed([self.end_id]), vectors)
        if start:
            vectors = ops.where(places[:, None] == 0, self._embed([self.start_id]), vectors)
        depth = self.depth if depth is None else min(depth, self.depth)
        if self._is_t5:
            states = t5.encode(self, ops.cast(vectors, "float32"), places <= end, depth)
        else:
            states = bert.encode(self, vectors, places <= end, depth)
        return self.floats(states[:, start:-1]) * self.floats(real)[..., None]

    def _transformer_layers(self) -> list[keras.Layer]:
        backbone = self.backbone
        return backbone.encoder_transformer_layers if self._is_t5 else backbone.transformer_layers

    def _freeze(self) -> None:
        trained = [*self._transformer_layers()][self.frozen : self.depth]
        if self._is_t5 and trained:
            trained.append(self.backbone.encoder_layer_norm)
        elif not self.frozen:
            trained.append(self.backbone.embeddings_layer_norm)
        for layer in self.backbone.layers:
            layer.trainable = self.trainable and layer in trained

    def _embed(self, ids: Tensor) -> Tensor:
        # Through the float32 layer, since under a mixed policy we would cast its whole table.
        return self.floats(self.backbone.token_embedding(ops.convert_to_tensor(ids)))
