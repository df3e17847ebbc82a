"""Values that texts express without spelling them: yes and no, codes, ranges and ratings.

The networks see such a fact as a loop from its subject to itself, whose relation is named by both
the relation and the value: (Otter Inn, familyFriendly, no) is (Otter Inn, "not familyFriendly",
Otter Inn).
"""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
import regex

from cyclekeras.graph_text.corpus import Graph, Text, Triple
from cyclekeras.graph_text.preprocessing.string_ops import Array, StringOps, Strings
from cyclekeras.graph_text.preprocessing.tokens import spell_entities
from cyclekeras.graph_text.preprocessing.vocabulary import NO, YES, Attribute
from cyclekeras.io.text import composed

VALUE, OWNER = 1, 2
"""In a schema's `attributes`: an attribute of a group's relation, and that relation."""

_MOST_VALUES, _FEWEST_SUBJECTS, _LEAST_SHARE_OF_GRAPHS = 12, 3, 0.1
_OFTEN_UNSPELT, _NEVER_SPELT, _DEVIATIONS = 0.25, 0.8, 3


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

    def fold(self, triples: Triples, draws: Array = _NEVER_SPELT) -> Triples:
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


def find_attributes(texts: Iterable[Text], graphs: Iterable[Graph]) -> list[Attribute]:
    """Each yes and no, and the values of a closed set that the graphs have more than the texts."""
    values, size = _closed_sets(graphs)
    found, codes = [], {}
    for relation, counts in values.items():
        if {value.lower() for value in counts} <= {*YES, *NO}:
            for answer in YES, NO:
                if some := Counter({v: n for v, n in counts.items() if v.lower() in answer}):
                    share = some.total() / size
                    found.append(Attribute(relation, some.most_common(1)[0][0], share, 1.0, True))
        else:
            codes[relation] = counts
    in_graphs = sum(codes.values(), Counter[str]())
    in_texts, read = _shares_of_texts([*in_graphs], texts)
    for relation, counts in codes.items():
        stated, spelt = sum(in_graphs[v] for v in counts) / size, sum(in_texts[v] for v in counts)
        variance = stated * (1 - min(stated, 0.9)) * (1 / size + 1 / read)
        if stated - spelt < _DEVIATIONS * math.sqrt(variance):
            continue
        for value, count in counts.items():
            unspelt = 1 - in_texts[value] / (in_graphs[value] / size)
            if unspelt >= _OFTEN_UNSPELT:
                unspelt = 1.0 if unspelt > _NEVER_SPELT else unspelt
                found.append(Attribute(relation, value, unspelt * count / size, unspelt))
    return sorted(found)


def _closed_sets(graphs: Iterable[Graph]) -> tuple[dict[str, Counter[str]], int]:
    """The counts of the values of each relation that has few, and the number of graphs."""
    values, size = defaultdict[str, Counter[str]](Counter), 0
    subjects = defaultdict[tuple[str, str], set[str]](set)
    for graph in filter(None, graphs):
        size += 1
        for subject, relation, value in graph:
            if len(values[relation]) <= _MOST_VALUES:
                values[relation][value] += 1
                if len(subjects[relation, value]) < _FEWEST_SUBJECTS:
                    subjects[relation, value].add(subject)
    closed = {}
    for relation, counts in values.items():
        shared = {v: n for v, n in counts.items() if len(subjects[relation, v]) == _FEWEST_SUBJECTS}
        answers = {value.lower() for value in counts}
        # A lone 1 may be a count, and a lone N a compass point.
        if answers <= {*YES, *NO} and (len(answers) > 1 or len(min(answers)) > 1):
            closed[relation] = counts
        elif len(counts) <= _MOST_VALUES and sum(shared.values()) >= _LEAST_SHARE_OF_GRAPHS * size:
            closed[relation] = Counter(shared)
    return closed, size


def _shares_of_texts(values: Sequence[str], texts: Iterable[Text]) -> tuple[dict[str, float], int]:
    """For each value the share of the texts that spell it, and the number of texts."""
    spelt = spell_entities(StringOps(), StringOps().strings(values))
    # Letter case tells the code A from the word a.
    patterns = [
        regex.compile(rf"(?<!\w){regex.escape(words)}(?!\w)", regex.I * (len(words) > 2))
        for words in spelt
    ]
    counts, size = Counter[str](), 0
    for text in texts if values else ():
        size += 1
        counts.update(
            v for v, found in zip(values, patterns, strict=True) if found.search(text.text)
        )
    return {value: counts[value] / max(size, 1) for value in values}, max(size, 1)
