"""Finds the values that texts express in other words, by counting each collection on its own."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence

import regex

from cyclekeras.graph_text.corpus import Graph, Text
from cyclekeras.graph_text.preprocessing.attributes import NEVER_SPELT
from cyclekeras.graph_text.preprocessing.string_ops import StringOps
from cyclekeras.graph_text.preprocessing.tokens import spell_entities
from cyclekeras.graph_text.preprocessing.vocabulary import NO, YES, Attribute

_MOST_VALUES, _FEWEST_SUBJECTS, _LEAST_SHARE_OF_GRAPHS = 12, 3, 0.1
_OFTEN_UNSPELT, _DEVIATIONS = 0.25, 3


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
                unspelt = 1.0 if unspelt > NEVER_SPELT else unspelt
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
