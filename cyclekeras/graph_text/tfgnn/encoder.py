"""The graph encoder on TF-GNN, whose cost grows with the edges."""

from collections.abc import Sequence
from typing import Any

from keras import ops

from cyclekeras.backend import Tensor, register
from cyclekeras.graph_text.tfgnn.scope import tfgnn_scope
from cyclekeras.graph_text.tfgnn.update import EDGES, NODES, TFGNNUpdate, as_graph_tensor
from cyclekeras.graph_text.writing.graph_encoder import GraphAttention, GraphEncoder


@register
class EdgeAttention(GraphAttention):
    """`GraphAttention` on a list of edges: `adjacency` (batch, edges, 2) is sender, receiver."""

    def __init__(self, width: int, heads: int = 4, expansion: int = 4, **kwargs: Any) -> None:
        super().__init__(width, heads, expansion, **kwargs)
        with tfgnn_scope() as tfgnn:
            # A function of the module: Keras would look through the module itself for weights.
            self._tfgnn = lambda: tfgnn

    def _attend(self, projected: Tensor, adjacency: Tensor) -> Tensor:
        tfgnn, depth = self._tfgnn(), self.width // self.heads
        # Sums over thousands of edges need float32.
        graph = as_graph_tensor(tfgnn, ops.cast(projected, "float32"), adjacency)
        parts = ops.reshape(graph.node_sets[NODES][tfgnn.HIDDEN_STATE], (-1, 3, self.heads, depth))
        queries, keys, values = (
            tfgnn.broadcast(graph, end, edge_set_name=EDGES, feature_value=part)
            for end, part in zip(
                (tfgnn.TARGET, tfgnn.SOURCE, tfgnn.SOURCE), ops.unstack(parts, 3, 1), strict=True
            )
        )
        scores = ops.sum(queries * keys, axis=-1) * depth**-0.5
        shares = tfgnn.softmax(graph, tfgnn.TARGET, edge_set_name=EDGES, feature_value=scores)
        messages = shares[..., None] * values
        received = tfgnn.pool(
            graph, tfgnn.TARGET, edge_set_name=EDGES, reduce_type="sum", feature_value=messages
        )
        return self.floats(ops.reshape(received, (*ops.shape(projected)[:2], self.width)))


@register
class TFGNNEncoder(GraphEncoder):
    """`GraphEncoder` on TF-GNN: the same function and weights, at a cost linear in the edges.

    A node's message is the sum of softmax(q k / sqrt(depth)) v over the edges that reach it. This
    is the graph attention of CycleCVAE's WebNLG model (supplement, sections 8 and 9).

    Args:
        updates: TF-GNN layers of your own, each from a `GraphTensor` to a `GraphTensor`, to run
            in place of the attention layers. See `TFGNNUpdate`.

    One triple makes five nodes: two entities, the relation, its inverse and the root.

    >>> encoder = ck.layers.TFGNNEncoder(words=20, relations=3, width=8, depth=1)
    >>> graph = {"entity_words": [[[11], [12]]], "relation_words": [[[13]]]}
    >>> graph |= {"subjects": [[0]], "relations": [[2]], "objects": [[1]]}
    >>> tuple(encoder({name: ops.array(x) for name, x in graph.items()})["nodes"].shape)
    (1, 5, 8)
    """

    _attention = EdgeAttention

    def __init__(
        self,
        words: int,
        relations: int,
        width: int,
        depth: int = 2,
        heads: int = 4,
        expansion: int = 4,
        updates: Sequence[Any] = (),
        **kwargs: Any,
    ) -> None:
        depth = 0 if updates else depth
        super().__init__(words, relations, width, depth, heads, expansion, **kwargs)
        if len({id(update) for update in updates}) < len(updates):
            raise ValueError("`updates` holds one layer twice; construct one for each round.")
        self.updates = [
            u if isinstance(u, TFGNNUpdate) else TFGNNUpdate(u, width, dtype=self.dtype_policy)
            for u in updates
        ]
        self.stack.extend(self.updates)

    def _adjacency(self, sources: Tensor, targets: Tensor, real: Tensor, entities: Any) -> Tensor:
        """(batch, edges, 2). Padding has edges only to itself, so no layer needs a mask."""
        own = ops.cumsum(ops.ones_like(sources), axis=1) - 1
        sources, targets, root = (ops.where(real, x, own) for x in (sources, targets, own[:, -1:]))
        links = [
            ops.stack([own, own], axis=-1),
            ops.stack([sources, own], axis=-1)[:, entities:-1],
            ops.stack([own, targets], axis=-1)[:, entities:-1],
            ops.stack([own, root], axis=-1)[:, :entities],
            ops.stack([root, own], axis=-1)[:, :entities],
        ]
        return ops.concatenate(links, axis=1)
