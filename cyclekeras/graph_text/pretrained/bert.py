"""Runs a KerasHub BERT or RoBERTa backbone on vectors (Devlin et al. 2019).

The backbone's own call takes only token ids and works on padding too. Here tokens are the rows of
one matrix, so every product is two-dimensional, and only attention sees a padded batch.
"""

from typing import NamedTuple, Self

import keras
from keras import ops

from cyclekeras.backend import Tensor
from cyclekeras.graph_text.networks.base import MASKED, Network


class Block(NamedTuple):
    """The sublayers of a `keras_hub.layers.TransformerEncoder`."""

    query: keras.Layer
    key: keras.Layer
    value: keras.Layer
    output: keras.Layer
    attention_norm: keras.Layer
    widen: keras.Layer
    narrow: keras.Layer
    feed_forward_norm: keras.Layer

    @classmethod
    def of(cls, layer: keras.Layer) -> Self:
        # KerasHub has no public names for them, but its saved presets depend on these.
        attention = layer._self_attention_layer
        return cls(
            attention.query_dense,
            attention.key_dense,
            attention.value_dense,
            attention.output_dense,
            layer._self_attention_layer_norm,
            layer._feedforward_intermediate_dense,
            layer._feedforward_output_dense,
            layer._feedforward_layer_norm,
        )


def position_embedding(backbone: keras.Model) -> keras.Layer:
    return getattr(backbone, "embeddings", backbone).position_embedding


def encode(bert: Network, vectors: Tensor, real: Tensor, depth: int | None = None) -> Tensor:
    """Add positions, and run the first `depth` layers of `bert.backbone`."""
    backbone, (_, length, width) = bert.backbone, ops.shape(vectors)
    heads = ops.arange(backbone.num_heads)
    cells, rows = _pack(real)
    positions = ops.minimum(cells % length, backbone.max_sequence_length - 1)
    table = position_embedding(backbone).position_embeddings
    states = ops.take(ops.reshape(vectors, (-1, width)), cells, axis=0)
    states += bert.look_up(table, positions)
    if hasattr(backbone, "segment_embedding"):
        states = ops.add(states, bert.floats(backbone.segment_embedding.embeddings[0]))
    states = _normalise(backbone.embeddings_layer_norm, states)

    # One gather both pads and splits into heads, and one undoes it.
    split = rows[:, None] * backbone.num_heads + heads[:, None]
    join = ((cells // length * backbone.num_heads)[:, None] + heads) * length + (cells % length)[
        :, None
    ]
    size = width // backbone.num_heads
    padding = bert.floats(ops.where(real, 0.0, MASKED))[:, None, None]

    def gather(values: Tensor, index: Tensor) -> Tensor:
        return ops.take(ops.reshape(values, (-1, size)), index, axis=0)

    for block in map(Block.of, backbone.transformer_layers[:depth]):
        queries = gather(_dense(block.query, states, size**-0.5), split)
        keys, values = (gather(_dense(part, states), split) for part in (block.key, block.value))
        weights = ops.softmax(ops.matmul(queries, ops.swapaxes(keys, -1, -2)) + padding)
        read = ops.reshape(gather(ops.matmul(weights, values), join), (-1, width))
        states = _normalise(block.attention_norm, states + _dense(block.output, read))
        wide = _gelu(_dense(block.widen, states))
        states = _normalise(block.feed_forward_norm, states + _dense(block.narrow, wide))
    return ops.take(states, rows, axis=0)


def _pack(real: Tensor) -> tuple[Tensor, Tensor]:
    """The cells of the flattened batch that get a row, and for each cell a row."""
    flat = ops.reshape(real, (-1,))
    if flat.shape[0] is not None:
        # Fixed shapes are XLA's case, and there they may not depend on values.
        cells = ops.arange(flat.shape[0])
        return cells, ops.reshape(cells, real.shape)
    rows = ops.cumsum(ops.cast(flat, "int32")) - 1
    return ops.nonzero(flat)[0], ops.reshape(rows, ops.shape(real))


def _dense(layer: keras.Layer, rows: Tensor, scale: float | None = None) -> Tensor:
    kernel = ops.reshape(layer.kernel, (rows.shape[1], -1))
    bias = ops.reshape(layer.bias, (-1,))
    if scale:
        kernel, bias = kernel * scale, bias * scale
    return ops.add(ops.matmul(rows, ops.cast(kernel, rows.dtype)), ops.cast(bias, rows.dtype))


def _gelu(values: Tensor) -> Tensor:
    # TensorFlow's own goes through erfc, which takes twice as long as erf.
    return values * (0.5 * (ops.erf(values * 0.5**0.5) + 1.0))


def _normalise(norm: keras.Layer, rows: Tensor) -> Tensor:
    centred = ops.cast(rows, "float32")
    centred -= ops.mean(centred, axis=-1, keepdims=True)
    scale = ops.rsqrt(ops.mean(ops.square(centred), axis=-1, keepdims=True) + norm.epsilon)
    return ops.cast(ops.add(centred * scale * norm.gamma, norm.beta), rows.dtype)
