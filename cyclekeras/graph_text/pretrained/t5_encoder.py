"""The encoder half of a T5, so that a reader neither trains nor saves the decoder."""

from typing import Any, Self

import keras

from cyclekeras.backend import Configurable, register
from cyclekeras.graph_text.t5.transformer import building_backbone


@register
class T5EncoderBackbone(Configurable, keras.Model):
    """Holds the encoder's layers of `whole`, or of a new `T5Backbone(**arguments)`."""

    derived_arguments = ("whole",)

    def __init__(
        self, arguments: dict[str, Any], whole: keras.Model | None = None, **kwargs: Any
    ) -> None:
        from keras_hub.models import T5Backbone

        super().__init__(**kwargs)
        if whole is None:
            with building_backbone():
                whole = T5Backbone(**arguments, dtype="float32")
        self.arguments, self.built = arguments, True
        self.hidden_dim, self.num_heads = whole.hidden_dim, whole.num_heads
        self.token_embedding = whole.token_embedding
        self.encoder_transformer_layers = list(whole.encoder_transformer_layers)
        self.encoder_layer_norm = whole.encoder_layer_norm

    @classmethod
    def of(cls, whole: keras.Model) -> Self:
        """The encoder of a `T5Backbone`."""
        others = ("name", "trainable", "dtype")
        arguments = {k: v for k, v in whole.get_config().items() if k not in others}
        return cls(arguments | {"activation": whole.activation}, whole, dtype="float32")
