"""Builds a vocabulary by counting the words, relations and names of two collections."""

import dataclasses
import itertools
from collections import Counter
from collections.abc import Iterable, Sequence

import numpy as np

from cyclekeras.graph_text.corpus import Graph, Text, entities_of
from cyclekeras.graph_text.files.shards import parts
from cyclekeras.graph_text.preprocessing.attributes import Attributes
from cyclekeras.graph_text.preprocessing.encoded_corpus import (
    count_stated,
    count_usable,
    usable_texts,
)
from cyclekeras.graph_text.preprocessing.find_attributes import find_attributes
from cyclekeras.graph_text.preprocessing.preprocessor import Preprocessor
from cyclekeras.graph_text.preprocessing.string_ops import StringOps, Strings
from cyclekeras.graph_text.preprocessing.tokens import spell_entities, spell_relations, tokenize
from cyclekeras.graph_text.preprocessing.vocabulary import (
    FIRST_WORD,
    Vocabulary,
    by_frequency,
)

_FEWEST_ROWS = 2
"""A word gets an id only if this many texts, or graphs, hold it: a one-off value is not learnt."""
_MOST_TRIPLES = 10


def build_vocabulary(
    texts: Iterable[Text],
    graphs: Iterable[Graph],
    aloud: bool = False,
    with_attributes: bool = False,
) -> Vocabulary:
    """Count each collection on its own, in a few passes. `aloud` tells of unusable rows."""
    str_ops, attributes = StringOps(), find_attributes(texts, graphs) if with_attributes else []
    relations = Counter(relation for graph in graphs for _, relation, _ in graph)
    entities = Counter(name for graph in graphs for s, _, o in graph for name in (s, o))
    sizes = Counter(len(graph) + len(entities_of(graph)) for graph in graphs)
    stated = sizes.total() - sizes[0]
    count_stated(stated, sizes.total(), aloud)
    everything = count_text_words(texts)
    relation_names = by_frequency(relations)
    triples = relations.total()
    of_main_subject = sum(max(Counter(s for s, *_ in g).values()) for g in filter(None, graphs))
    for attribute in attributes:
        relations[attribute.relation] -= round(attribute.share * stated)
    names = Attributes(attributes, str_ops).spelt(str_ops.strings(by_frequency(entities)))
    draft = Vocabulary(
        list(everything),
        len(everything),
        relation_names,
        [max(relations[name], 0) for name in relation_names],
        [*filter(None, names)],
        attributes=attributes,
        chained=1 - of_main_subject / triples,
    )

    # Words inside mentions are copied, never written, so they are not worth a place in the softmax.
    preprocessor, uses = Preprocessor(draft), np.zeros(draft.size, int)
    total = usable = length = 0
    mentioned = Counter[int]()
    for part in parts(texts):
        tokens = np.sort(usable_texts(preprocessor, part)["tokens"], axis=1)
        once = np.diff(tokens, axis=1, prepend=0) != 0
        uses += np.bincount(tokens[once & (tokens >= FIRST_WORD)], minlength=draft.size)
        mentioned.update((once & (tokens < 0)).sum(axis=1).tolist())
        total, usable = total + len(part), usable + len(tokens)
        length += int(np.count_nonzero(tokens))
    count_usable(usable, total, aloud)
    spoken = by_frequency(
        Counter(dict(zip(draft.words, uses[FIRST_WORD:], strict=True))), _FEWEST_ROWS
    )

    in_graphs = _rows_with_word(map(entities_of, graphs))
    in_names = by_frequency(
        in_graphs | _rows_with_word(text.entities for text in texts), _FEWEST_ROWS
    )
    in_relations = _count_words(str_ops, spell_relations(str_ops, str_ops.strings(draft.labels)))
    words = dict.fromkeys([*spoken, *by_frequency(in_relations), *in_names])
    pace = length / usable / (sum(sizes.elements()) / stated)
    in_a_text = _nearly_largest(mentioned) - 1 + len({a.relation for a in attributes})
    most = min(_nearly_largest(Counter(map(len, filter(None, graphs)))), in_a_text, _MOST_TRIPLES)
    return dataclasses.replace(
        draft, words=list(words), spoken=len(spoken), tokens_per_node=pace, most_triples=most
    )


def _nearly_largest(counts: Counter[int]) -> int:
    return int(np.quantile([*counts], 0.99, weights=[*counts.values()], method="inverted_cdf"))


def count_text_words(texts: Iterable[Text]) -> Counter[str]:
    """How often each word occurs in the texts."""
    str_ops, counts = StringOps(), Counter[str]()
    for part in parts(texts):
        counts.update(_count_words(str_ops, str_ops.strings([text.text for text in part])))
    return counts


def _rows_with_word(rows: Iterable[Sequence[str]]) -> Counter[str]:
    """For each word, the number of rows that have it in one of their names."""
    str_ops, counts = StringOps(), Counter[str]()
    for part in parts(rows):
        names = ["", *dict.fromkeys(itertools.chain(*part))]
        tokens = tokenize(str_ops, spell_entities(str_ops, str_ops.strings(names)))
        words = dict(zip(names, map(set, tokens.words[tokens.index]), strict=True))
        counts.update(itertools.chain(*(set().union(*map(words.__getitem__, row)) for row in part)))
    return counts


def _count_words(str_ops: StringOps, strings: Strings) -> Counter[str]:
    distinct, index = str_ops.unique(strings)
    tokens = tokenize(str_ops, distinct)
    uses = np.broadcast_to(np.bincount(index)[:, None], tokens.index.shape)
    counts = np.bincount(tokens.index.ravel(), uses.ravel())
    return Counter({word: int(n) for word, n in zip(tokens.words, counts, strict=True) if word})
