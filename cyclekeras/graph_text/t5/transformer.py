"""Runs a KerasHub `T5Backbone` on vectors, with a cache that beams share.

The backbone's own call takes only token ids, and its cache is copied for each beam at each step.
Here its kernels are cast once, outside the decoding loop, and every product is two-dimensional.
"""

import contextlib
import warnings
from collections.abc import Iterator
from typing import Any, NamedTuple, Self

import keras
from keras import ops

from cyclekeras.backend import Tensor, register
from cyclekeras.graph_text.networks.base import MASKED, Network, attend, split_heads


@contextlib.contextmanager
def building_backbone() -> Iterator[None]:
    """Imports KerasHub, and hides its false alarm about masks while it builds a `T5Backbone`."""
    import keras_hub  # noqa: F401 - registers its classes

    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Layer '.*_attention' .* was passed an input with a mask")
        yield


class Cache(NamedTuple):
    """Each layer's keys and values, (batch, heads, steps * beams, depth), in the order written."""

    keys: list[Tensor]
    values: list[Tensor]


@register
class T5(Network):
    """The arithmetic of a `keras_hub.models.T5Backbone`, without dropout.

    Each sublayer f gives x + f(x / rms(x) * w). Attention is softmax(q k' + b) v, unscaled, where b
    depends on the distance between two tokens (Raffel et al. 2020).

    Its embeddings are frozen: tokens that fine-tuning never sees then stay in step with the rest.
    Residual sums are float32 under any policy, since T5's grow very large. They pass float16's
    range, so under `mixed_float16` the products that add to them are float32 too.

    Example, on a tiny untrained backbone:

        >>> import keras_hub
        >>> t5 = ck.layers.T5(keras_hub.models.T5Backbone(12, 1, 2, 8, 16))
        >>> source, target = ops.array([[5, 6, 7, 0]]), ops.array([[0, 4]])
        >>> decoder = t5.decoder(t5.encode(t5.embed(source), source != 0), source != 0)
        >>> tuple(decoder(t5.embed(target)).shape)
        (1, 2, 8)
    """

    def __init__(self, backbone: keras.Model, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.backbone = backbone
        self.width = backbone.hidden_dim
        backbone.token_embedding.trainable = False

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> Self:
        with building_backbone():
            return super().from_config(config)

    def embed(self, ids: Tensor) -> Tensor:
        """The input vectors of token ids."""
        return ops.take(self.backbone.token_embedding.embeddings, ids, axis=0)

    def output_vectors(self, ids: Tensor) -> Tensor:
        """A token's logit is the product of this vector with a decoder state."""
        if self.backbone.tie_embedding_weights:
            return self.embed(ids) * self.width**-0.5
        columns = ops.take(self.backbone.token_embedding.reverse_embeddings, ids, axis=1)
        return ops.moveaxis(columns, 0, -1)

    def encode(self, vectors: Tensor, real: Tensor) -> Tensor:
        """The states for inputs (batch, length, width), of which `real` are no padding."""
        return encode(self, vectors, real)

    def decoder(self, encoded: Tensor, real: Tensor) -> "T5Decoder":
        """The decoder, attending to the output of `encode`."""
        return T5Decoder(self, encoded, real)


def encode(t5: Network, vectors: Tensor, real: Tensor, depth: int | None = None) -> Tensor:
    """Run the first `depth` encoder layers of `t5.backbone`, and its last normalisation."""
    layers, length = t5.backbone.encoder_transformer_layers, ops.shape(vectors)[1]
    bias = t5.floats(layers[0].self_attention.compute_bias(length, length)) + _padding(t5, real)
    for block in (_Block(t5, layer) for layer in layers[:depth]):
        queries, keys, values = block.project(vectors)
        vectors = block.feed_forward(block.attend(vectors, queries, keys, values, bias))
    return _normalise(t5.backbone.encoder_layer_norm, vectors)


def _padding(t5: Network, real: Tensor) -> Tensor:
    """The attention bias that hides padding."""
    return t5.floats(ops.where(real, 0.0, MASKED))[:, None, None]


class T5Decoder:
    """Gives the decoder's states for whole texts, or a step at a time."""

    def __init__(self, t5: T5, encoded: Tensor, real: Tensor) -> None:
        layers = t5.backbone.decoder_transformer_layers
        self._t5, self._padding = t5, _padding(t5, real)
        self._position_bias = layers[0].self_attention.compute_bias
        self._blocks = [_Block(t5, layer, t5.floats(encoded)) for layer in layers]

    def __call__(self, vectors: Tensor) -> Tensor:
        """States for inputs (batch, length, width), each of which sees only earlier ones."""
        length = ops.shape(vectors)[1]
        earlier = ops.arange(length)[:, None] >= ops.arange(length)
        bias = self._t5.floats(ops.where(earlier, self._position_bias(length, length), MASKED))
        for block in self._blocks:
            vectors = block.attend(vectors, *block.project(vectors), bias)
            vectors = block.feed_forward(block.cross_attend(vectors, self._padding))
        return _normalise(self._t5.backbone.decoder_layer_norm, vectors)

    def start(self, steps: Tensor | int, beams: int) -> tuple[Tensor, Cache]:
        """The lineage (batch, steps * beams) of a hypothesis with no tokens, and an empty cache."""
        batch, heads = ops.shape(self._padding)[0], self._t5.backbone.num_heads
        shape = (batch, heads, steps * beams, self._blocks[0].depth)
        empty = [ops.zeros(shape, self._t5.compute_dtype) for _ in range(2 * len(self._blocks))]
        return ops.zeros((batch, steps * beams), "bool"), Cache(empty[::2], empty[1::2])

    def step(
        self, vectors: Tensor, position: Tensor, lineage: Tensor, cache: Cache
    ) -> tuple[Tensor, Tensor, Cache]:
        """States for one input (batch, beams, width) a beam, the new lineage and the new cache.

        When beams are reordered, only their lineage moves: which entries of the cache are theirs.
        """
        (batch, beams, room), heads = ops.shape(lineage), self._t5.backbone.num_heads
        slots = position * beams + ops.arange(beams)
        lineage |= slots[:, None] == ops.arange(room)
        bias = ops.repeat(self._position_bias(1, room // beams, position), beams, axis=-1)
        bias = self._t5.floats(ops.where(lineage[:, None], bias, MASKED))
        places = ops.meshgrid(ops.arange(batch), ops.arange(heads), slots, indexing="ij")
        # Keras's scatter takes only a flat list of places on JAX.
        places = ops.reshape(ops.stack(places, axis=-1), (-1, 3))
        written = Cache([], [])
        for block, keys, values in zip(self._blocks, *cache, strict=True):
            queries, new_keys, new_values = block.project(vectors)
            new_keys, new_values = (
                ops.reshape(x, (-1, block.depth)) for x in (new_keys, new_values)
            )
            written.keys.append(keys := ops.scatter_update(keys, places, new_keys))
            written.values.append(values := ops.scatter_update(values, places, new_values))
            vectors = block.attend(vectors, queries, keys, values, bias)
            vectors = block.feed_forward(block.cross_attend(vectors, self._padding))
        return _normalise(self._t5.backbone.decoder_layer_norm, vectors), lineage, written


class _Block:
    """One of the backbone's layers, with its kernels in the dtype that `t5` computes in."""

    def __init__(self, t5: Network, layer: keras.Layer, encoded: Tensor | None = None) -> None:
        self._t5, self._layer, self.depth = t5, layer, layer.self_attention.key_value_dim
        self._output_dtype = "float32" if t5.compute_dtype == "float16" else t5.compute_dtype
        self._own, self._other = self._attention_kernels(layer.self_attention), []
        widening = ["input", "gate"] if layer.use_gated_activation else ["input"]
        *self._widen, self._narrow = self._kernels(layer, widening)
        if encoded is not None:
            self._other = self._attention_kernels(layer.cross_attention)
            self._memory = [self._heads(encoded, kernel) for kernel in self._other[1:3]]

    def project(self, vectors: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Queries, keys and values for self-attention."""
        normal = self._t5.floats(_normalise(self._layer.self_attention_layer_norm, vectors))
        queries, keys, values = (self._heads(normal, kernel) for kernel in self._own[:3])
        return queries, keys, values

    def attend(
        self, vectors: Tensor, queries: Tensor, keys: Tensor, values: Tensor, bias: Tensor
    ) -> Tensor:
        return _add(vectors, attend(queries, keys, values, bias, scaled=False), self._own[3])

    def cross_attend(self, vectors: Tensor, bias: Tensor) -> Tensor:
        normal = self._t5.floats(_normalise(self._layer.cross_attention_layer_norm, vectors))
        keys, values = self._memory
        read = attend(self._heads(normal, self._other[0]), keys, values, bias, scaled=False)
        return _add(vectors, read, self._other[3])

    def feed_forward(self, vectors: Tensor) -> Tensor:
        normal = self._t5.floats(_normalise(self._layer.layer_norm, vectors))
        wide, *gate = (ops.cast(_product(normal, k), self._output_dtype) for k in self._widen)
        wide = self._layer.input_projector.activation(wide)
        return _add(vectors, wide * gate[0] if gate else wide, self._narrow)

    def _heads(self, vectors: Tensor, kernel: Tensor) -> Tensor:
        return split_heads(_product(vectors, kernel), self._t5.backbone.num_heads)

    def _attention_kernels(self, attention: keras.Layer) -> list[Tensor]:
        return self._kernels(attention, ["query", "key", "value"])

    def _kernels(self, layer: keras.Layer, names: list[str]) -> list[Tensor]:
        """Those of the named projections, and last that of the output."""
        kernels = [self._t5.floats(getattr(layer, f"{name}_projector").kernel) for name in names]
        return [*kernels, ops.cast(layer.output_projector.kernel, self._output_dtype)]


def _normalise(norm: keras.Layer, vectors: Tensor) -> Tensor:
    squares = ops.mean(ops.square(vectors), axis=-1, keepdims=True)
    return vectors * ops.rsqrt(squares + norm.epsilon) * ops.cast(norm.weight, "float32")


def _product(vectors: Tensor, kernel: Tensor) -> Tensor:
    flat = ops.matmul(ops.reshape(vectors, (-1, kernel.shape[0])), kernel)
    return ops.reshape(flat, (*ops.shape(vectors)[:-1], kernel.shape[1]))


def _add(residual: Tensor, vectors: Tensor, kernel: Tensor) -> Tensor:
    return residual + ops.cast(_product(ops.cast(vectors, kernel.dtype), kernel), "float32")
