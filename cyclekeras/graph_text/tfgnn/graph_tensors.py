"""Reads graphs from TF-GNN's `GraphTensor`s."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from cyclekeras.errors import InputError, located
from cyclekeras.graph_text.corpus import Graph, as_graph


def read_graph_tensors(
    dataset: Iterable[Any], name: str = "name", relation: str = "relation"
) -> list[Graph]:
    """A graph for each component of each `GraphTensor`, batched or not, of a finite data set.

    Each edge is a triple. Nodes are known by their names, and those without an edge are left out,
    as are auxiliary edge sets such as `_readout/seed`.

    Args:
        name: The node feature that holds each node's name, a string or a number.
        relation: The edge feature that holds each edge's relation. An edge set without it has
            its own name as the relation.

    >>> with ck.layers.tfgnn_scope() as tfgnn:
    ...     places = tfgnn.NodeSet.from_fields(sizes=[2], features={"name": ["Peru", "Lima"]})
    >>> ends = tfgnn.Adjacency.from_indices(("place", [0]), ("place", [1]))
    >>> edges = {"capital": tfgnn.EdgeSet.from_fields(sizes=[1], adjacency=ends)}
    >>> tensor = tfgnn.GraphTensor.from_pieces(node_sets={"place": places}, edge_sets=edges)
    >>> ck.data.read_graph_tensors([tensor])
    [(Triple(subject='Peru', relation='capital', object='Lima'),)]
    """
    graphs: list[Graph] = []
    for tensor in dataset:
        if not hasattr(tensor, "merge_batch_to_components"):
            raise InputError(f"expected a GraphTensor, but found a {type(tensor).__name__}")
        merged = tensor.merge_batch_to_components()
        components: list[list[Any]] = [[] for _ in range(int(merged.num_components))]
        for set_name, edges in sorted(merged.edge_sets.items()):
            if set_name.startswith("_"):
                continue
            owners = np.repeat(np.arange(len(components)), edges.sizes)
            ends = edges.adjacency
            subjects = _labels(merged.node_sets[ends.source_name], name, ends.source_name)
            objects = _labels(merged.node_sets[ends.target_name], name, ends.target_name)
            named = relation in edges.features
            relations = _labels(edges, relation, set_name) if named else [set_name] * len(owners)
            rows = zip(owners, ends.source.numpy(), relations, ends.target.numpy(), strict=True)
            for owner, source, label, target in rows:
                components[owner].append((subjects[source], label, objects[target]))
        for triples in components:
            with located(f"graph {len(graphs) + 1}"):
                graphs.append(as_graph(triples))
    return graphs


def _labels(items: Any, feature: str, set_name: str) -> list[str]:
    if feature not in items.features:
        raise InputError(f"{set_name} has no feature {feature!r}, only {sorted(items.features)}")
    values = items[feature]
    if any(size != 1 for size in values.shape[1:]):
        raise InputError(f"the feature {feature!r} of {set_name} must hold one value an item")
    return [v.decode() if isinstance(v, bytes) else str(v) for v in values.numpy().flat]
