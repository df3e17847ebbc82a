"""Runs a user's TF-GNN layer, which is Keras 2, inside Keras 3."""

from typing import Any

import keras
import numpy as np
from keras import ops

from cyclekeras.backend import Tensor, register
from cyclekeras.graph_text.networks.base import Network
from cyclekeras.graph_text.tfgnn.scope import tfgnn_scope
from cyclekeras.graph_text.tfgnn.serialization import deserialize_layer, serialize_layer

NODES, EDGES = "nodes", "edges"


def as_graph_tensor(tfgnn: Any, nodes: Tensor, edges: Tensor) -> Any:
    """`nodes` (batch, nodes, width) and `edges` (batch, edges, 2), with a component a graph."""
    batch, count, width = ops.shape(nodes)
    ends = ops.reshape(edges + ops.arange(batch)[:, None, None] * count, (-1, 2))
    # XLA has to know the sizes, so they come from shapes and count the padding.
    each = ops.ones((batch,), "int32")
    node_set = tfgnn.NodeSet.from_fields(
        sizes=each * count, features={tfgnn.HIDDEN_STATE: ops.reshape(nodes, (-1, width))}
    )
    edge_set = tfgnn.EdgeSet.from_fields(
        sizes=each * ops.shape(edges)[1],
        adjacency=tfgnn.Adjacency.from_indices((NODES, ends[:, 0]), (NODES, ends[:, 1])),
    )
    return tfgnn.GraphTensor.from_pieces(node_sets={NODES: node_set}, edge_sets={EDGES: edge_set})


@register
class TFGNNUpdate(Network):
    """One round of a TF-GNN layer, added to its input and normalised.

    Keras 3 tracks no weights of a Keras 2 layer. This one adopts them, so that they train, save
    and export. A layer that could not be loaded again, or that reads the padding, is refused.

    Args:
        update: Maps a `GraphTensor` to one whose `hidden_state` has the same `width`. The node set
            is `nodes` and the edge set `edges`; the receiver is `tfgnn.TARGET`.
    """

    derived_arguments = ("update",)

    def __init__(self, update: Any, width: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.width = width
        self.output_norm = self.norm(width)
        with tfgnn_scope():
            self.update = deserialize_layer(update) if isinstance(update, str) else update
            self._check()
        trained = {weight.ref() for weight in self.update.trainable_weights}
        self.adopted = [
            keras.Variable(w, trainable=w.ref() in trained, autocast=False, name=f"adopted_{i}")
            for i, w in enumerate(self.update.weights)
        ]
        if self.update.losses:
            self.adopted[0].regularizer = _Penalties(self.update)

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {"update": self._serialized}

    def call(self, nodes: Tensor, adjacency: Tensor, training: bool | None = None) -> Tensor:
        received = _run(self.update, nodes, adjacency, bool(training))
        return self.output_norm(nodes + self.floats(ops.reshape(received, ops.shape(nodes))))

    def compute_output_shape(self, nodes_shape: Any) -> Any:
        return nodes_shape

    def _check(self) -> None:
        """Build the layer on two nodes, then try it beside padding, and rebuilt from its config."""
        import tf_keras

        if not isinstance(self.update, tf_keras.layers.Layer):
            raise TypeError(f"Expected a TF-GNN layer made in `tfgnn_scope`, not {self.update}.")
        nodes = np.random.default_rng(0).normal(size=(1, 3, self.width))
        edges = ops.convert_to_tensor([[[0, 0], [1, 1], [0, 1], [1, 0], [2, 2]]], "int32")
        alone = _run(self.update, nodes[:, :2], edges[:, :4])
        if (found := alone.shape[-1]) != self.width:
            raise ValueError(f"{self.update.name} gives {found} features, not {self.width}.")
        if not np.allclose(alone, _run(self.update, nodes, edges)[:2], atol=1e-2):
            raise ValueError(
                f"{self.update.name} pools over all nodes, padding among them. Pass messages "
                "along the edges instead: each graph has a root that is joined to its entities."
            )
        self._serialized = serialize_layer(self.update)
        rebuilt = deserialize_layer(self._serialized)
        _run(rebuilt, nodes, edges)
        if [w.shape for w in rebuilt.weights] != [w.shape for w in self.update.weights]:
            raise ValueError(
                f"{self.update.name} could not be loaded again: its config gives other weights. "
                "Does it use one sublayer in two places?"
            )


class _Penalties(keras.regularizers.Regularizer):
    """All of a Keras 2 layer's weight penalties, counted once a step however often it is called."""

    def __init__(self, layer: Any) -> None:
        self._layer = layer

    def __call__(self, weight: Tensor) -> Tensor:
        return sum(self._layer.losses)


def _run(layer: Any, nodes: Tensor, edges: Tensor, training: bool = False) -> Tensor:
    with tfgnn_scope() as tfgnn:
        graph = as_graph_tensor(tfgnn, ops.cast(nodes, "float32"), edges)
        return layer(graph, training=training).node_sets[NODES][tfgnn.HIDDEN_STATE]
