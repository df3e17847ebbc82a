"""Attention over a graph whose relations are nodes too."""

from typing import Any, TypedDict

from keras import ops

from cyclekeras.backend import Tensor, register
from cyclekeras.graph_text.networks.base import HEADS, MASKED, Network, attend, split_heads
from cyclekeras.graph_text.networks.word_embedding import WordEmbedding
from cyclekeras.graph_text.preprocessing.features import Features
from cyclekeras.graph_text.preprocessing.vocabulary import UNKNOWN_RELATION
from cyclekeras.graph_text.token_ops import is_loop


class GraphEncoding(TypedDict):
    """What a `TextDecoder` reads.

    Attributes:
        nodes: (batch, nodes, width).
        real: Which of them are no padding.
        due: (batch, copyable): the entities, unknown relations and attributes: a text needs each.
            The copyable nodes are the entities and the relations.
        targets: (batch, nodes): the entity that each node is, or points to; else -1.
    """

    nodes: Tensor
    real: Tensor
    due: Tensor
    targets: Tensor


@register
class GraphAttention(Network):
    """Each node (batch, nodes, width) attends to its neighbours, then passes a feed-forward net.

    `adjacency` (batch, nodes, nodes) is true where the row's node listens to the column's.

    Example:
        >>> nodes, adjacency = np.ones((1, 3, 8), "float32"), np.eye(3, dtype=bool)[None]
        >>> tuple(ck.layers.GraphAttention(8)(nodes, adjacency).shape)
        (1, 3, 8)
    """

    def __init__(self, width: int, heads: int = HEADS, expansion: int = 4, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.width = width
        self.heads = heads
        self.expansion = expansion
        self.projection = self.linear(width, 3 * width)
        self.widen = self.linear(width, expansion * width)
        self.narrow = self.linear(expansion * width, width)
        self.norms = [self.norm(width), self.norm(width)]

    def call(self, nodes: Tensor, adjacency: Tensor) -> Tensor:
        nodes = self.norms[0](nodes + self._attend(self.projection(nodes), adjacency))
        return self.norms[1](nodes + self.narrow(ops.relu(self.widen(nodes))))

    def compute_output_shape(self, nodes_shape: Any) -> Any:
        return nodes_shape

    def _attend(self, projected: Tensor, adjacency: Tensor) -> Tensor:
        queries, keys, values = (split_heads(x, self.heads) for x in ops.split(projected, 3, -1))
        bias = self.floats(ops.where(adjacency, 0.0, MASKED))[:, None]
        return attend(queries, keys, values, bias)


@register
class GraphEncoder(Network):
    """Maps the `Features` of graphs to a `GraphEncoding`.

    It is the graph attention of Guo et al. (section 9 of the supplement).
    The nodes are the entities, then each triple's relation, then each one's inverse, and last a
    root joined to the entities. Entities are known by their words alone. A relation is its words
    plus a vector of its own that starts at zero, so a new relation looks like a rare one.

    Example:
        >>> graph = {"entity_words": [[[12], [13]]], "relation_words": [[[11]]]}
        >>> graph |= {"subjects": [[0]], "relations": [[2]], "objects": [[1]]}
        >>> graph = {name: np.array(ids, "int32") for name, ids in graph.items()}
        >>> encoded = ck.layers.GraphEncoder(words=20, relations=3, width=8)(graph)
        >>> tuple(encoded["nodes"].shape)  # Two entities, a relation, its inverse and the root.
        (1, 5, 8)
    """

    _attention = GraphAttention

    def __init__(
        self,
        words: int,
        relations: int,
        width: int,
        depth: int = 2,
        heads: int = HEADS,
        expansion: int = 4,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.words = words
        self.relations = relations
        self.width = width
        self.depth = depth
        self.heads = heads
        self.expansion = expansion
        self.embedding = WordEmbedding(words, width, dtype=self.dtype_policy)
        self.relation_vectors = self.table(relations, 2 * width, "relation_vectors", scale=0)
        self.kinds = self.table(5, width, "kinds")
        self.stack = [
            self._attention(width, heads, expansion, dtype=self.dtype_policy) for _ in range(depth)
        ]

    def call(self, graph: Features) -> GraphEncoding:
        entities = self.embedding.names(graph["entity_words"])
        entity, forward, inverse, root, novelty = ops.unstack(self.floats(self.kinds), 5)
        novel = graph["relations"] == UNKNOWN_RELATION
        spelt = self.embedding.names(graph["relation_words"])
        spelt += self.floats(novel)[..., None] * novelty
        own = ops.split(self.look_up(self.relation_vectors, graph["relations"]), 2, axis=-1)
        groups = [entities + entity, spelt + own[0] + forward, spelt + own[1] + inverse]
        nodes = ops.concatenate([*groups, ops.zeros_like(entities[:, :1]) + root], axis=1)

        named, stated = graph["entity_words"][:, :, 0] != 0, graph["relations"] != 0
        real = ops.concatenate([named, stated, stated, ops.ones_like(named[:, :1])], axis=1)
        # An edge runs source -> relation node -> target. An entity is its own source and target.
        own_number = ops.cumsum(ops.ones_like(named, "int32"), axis=1) - 1
        nowhere = own_number[:, :1] - 1
        sources = ops.concatenate([own_number, graph["subjects"], graph["objects"], nowhere], 1)
        targets = ops.concatenate([own_number, graph["objects"], graph["subjects"], nowhere], 1)
        targets = ops.where(real, targets, -1)
        adjacency = self._adjacency(sources, targets, real, ops.shape(named)[1])
        for layer in self.stack:
            nodes = layer(nodes, adjacency)
        due = ops.concatenate([named, novel | is_loop(graph)], axis=1)
        return {"nodes": nodes, "real": real, "due": due, "targets": targets}

    def _adjacency(self, sources: Tensor, targets: Tensor, real: Tensor, entities: Any) -> Tensor:
        """Who listens to whom, in the form that the layers of the stack take."""
        number = ops.arange(ops.shape(real)[1])
        is_entity, is_root = number < entities, number == ops.shape(real)[1] - 1
        adjacency = (number[:, None] == targets[:, None, :]) | (sources[:, :, None] == number)
        adjacency |= (is_entity[:, None] & is_root) | (is_root[:, None] & is_entity)
        return (adjacency | (number[:, None] == number)) & real[:, None, :]
