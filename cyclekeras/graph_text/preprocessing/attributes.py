"""Values that texts express without spelling them: yes and no, codes, ranges and ratings.

The networks see such a fact as a loop from its subject to itself, whose relation is named by both
the relation and the value: (Otter Inn, familyFriendly, no) is (Otter Inn, "not familyFriendly",
Otter Inn).
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from cyclekeras.graph_text.corpus import Graph, Triple
from cyclekeras.graph_text.preprocessing.string_ops import Array, StringOps, Strings
from cyclekeras.graph_text.preprocessing.vocabulary import Attribute
from cyclekeras.io.text import composed

VALUE, OWNER = 1, 2
"""In a schema's `attributes`: an attribute of a group's relation, and that relation."""

NEVER_SPELT = 0.8
"""Where texts reword a value more often than this, the writer does too."""


class Triples(NamedTuple):
    """The triples of some graphs end to end, with the number of each one's graph or text."""

    row: Array
    subject: Strings
    relation: Strings
    object: Strings


class Attributes:
    """Converts between triples and loops, in NumPy or in a graph."""

    def __init__(self, attributes: Sequence[Attribute], str_ops: StringOps) -> None:
        self._str_ops, self._any = str_ops, bool(attributes)
        self._names, self._relations, self._values = (
            str_ops.strings(["", *(composed(getattr(a, part)) for a in attributes)])
            for part in ("name", "relation", "value")
        )
        self._unspelt = np.array([0, *(a.unspelt for a in attributes)], "float32")
        if not attributes:
            return
        numbered = [*enumerate(attributes, 1)]
        self._number = str_ops.table({composed(a.name): i for i, a in numbered})
        self._of_fact = str_ops.table(
            {composed(f"{a.relation}\n{v}"): i for i, a in numbered for v in a.spellings}
        )
        # A number may be another relation's value too.
        unspelt = (a.value.lower() for a in attributes if a.unspelt == 1 and not a.value.isdigit())
        self._is_unspelt = str_ops.table({"": 0} | dict.fromkeys(map(composed, unspelt), 1))

    def fold(self, triples: Triples, draws: Array = NEVER_SPELT) -> Triples:
        """As loops, the facts whose value is unspelt more often than `draws`, from 0 to 1."""
        if not self._any:
            return triples
        str_ops = self._str_ops
        number = self._of_fact(triples.relation + "\n" + str_ops.lower(triples.object))
        loop = str_ops.take(self._unspelt, number) > draws
        return triples._replace(
            relation=str_ops.where(loop, str_ops.take(self._names, number), triples.relation),
            object=str_ops.where(loop, triples.subject, triples.object),
        )

    def unfold(self, relations: Strings, objects: Strings) -> tuple[Strings, Strings]:
        """The relations and objects of triples that may be loops, as the graphs have them."""
        if not self._any:
            return relations, objects
        str_ops, number = self._str_ops, self._number(relations)
        return (
            str_ops.where(number > 0, str_ops.take(self._relations, number), relations),
            str_ops.where(number > 0, str_ops.take(self._values, number), objects),
        )

    def names_for(self, relations: Strings) -> Strings:
        """The names of the attributes of these relations."""
        wanted = self._str_ops.ops.any(self._relations[:, None] == relations, axis=1)
        return self._str_ops.take(self._names, self._str_ops.positions(wanted))

    def groups(self, labels: Strings) -> Array:
        """(labels, relations with attributes): `VALUE`, `OWNER` or 0."""
        str_ops, owners = self._str_ops, self._str_ops.unique(self._relations[1:])[0]
        of_value = str_ops.take(self._relations, self._number(labels))[:, None] == owners
        return str_ops.ops.where(
            of_value, VALUE, str_ops.ops.where(labels[:, None] == owners, OWNER, 0)
        )

    def spelt(self, names: Strings) -> Strings:
        """With "" for each value that texts never spell, so that "no" is not looked for."""
        if not self._any:
            return names
        return self._str_ops.where(self._is_unspelt(self._str_ops.lower(names)) > 0, "", names)

    def fold_graphs(self, graphs: Sequence[Graph], seed: int | None = None) -> Sequence[Graph]:
        """With a seed, each fact becomes a loop as often as the texts leave its value unspelt."""
        if not self._any:
            return graphs
        triples = as_triples(graphs)
        draws = np.random.default_rng(seed).random(len(triples.row))
        folded = self.fold(triples) if seed is None else self.fold(triples, draws)
        rows = map(Triple._make, zip(*folded[1:], strict=True))
        return [tuple(next(rows) for _ in graph) for graph in graphs]


def as_triples(graphs: Sequence[Graph]) -> Triples:
    """The graphs as vectors."""
    parts = StringOps().strings([triple for graph in graphs for triple in graph]).reshape(-1, 3)
    return Triples(np.repeat(np.arange(len(graphs)), [*map(len, graphs)]), *parts.T)
