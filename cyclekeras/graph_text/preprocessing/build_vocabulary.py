"""Learns a vocabulary by counting the words, relations and names of two collections."""

import dataclasses
import statistics
from collections import Counter
from collections.abc import Iterable

import numpy as np

from cyclekeras.errors import InputError
from cyclekeras.graph_text.corpus import Graph, Text, entities_of
from cyclekeras.graph_text.files.shards import parts
from cyclekeras.graph_text.preprocessing.encoded_corpus import NO_USABLE_TEXT, usable_texts
from cyclekeras.graph_text.preprocessing.preprocessor import Preprocessor
from cyclekeras.graph_text.preprocessing.string_ops import StringOps, Strings
from cyclekeras.graph_text.preprocessing.tokens import spell_entities, spell_relations, tokenize
from cyclekeras.graph_text.preprocessing.vocabulary import FIRST_WORD, Vocabulary, by_frequency


def build_vocabulary(texts: Iterable[Text], graphs: Iterable[Graph], least: int = 2) -> Vocabulary:
    """Count each collection on its own, in a few passes. A word needs `least` uses to get an id."""
    str_ops = StringOps()
    relations = Counter(relation for graph in graphs for _, relation, _ in graph)
    entities = Counter(name for graph in graphs for s, _, o in graph for name in (s, o))
    listed = Counter(name for text in texts for name in text.entities)
    if not relations:
        raise InputError("no graph has a triple")
    everything = count_text_words(texts)
    relation_names = by_frequency(relations)
    draft = Vocabulary(
        list(everything),
        len(everything),
        relation_names,
        [relations[name] for name in relation_names],
        by_frequency(entities),
    )
    # Words inside mentions are copied, never written, so they are not worth a place in the softmax.
    preprocessor, uses = Preprocessor(draft), np.zeros(draft.size, int)
    usable = length = 0
    for part in parts(texts):
        tokens = usable_texts(preprocessor, part).features["tokens"]
        uses += np.bincount(tokens[tokens >= FIRST_WORD], minlength=draft.size)
        usable, length = usable + len(tokens), length + int(np.count_nonzero(tokens))
    if not usable:
        raise InputError(NO_USABLE_TEXT)
    spoken = by_frequency(Counter(dict(zip(draft.words, uses[FIRST_WORD:], strict=True))), least)
    in_names: Counter[str] = Counter()
    for names in parts((entities + listed).elements()):
        in_names.update(_count_words(str_ops, spell_entities(str_ops, str_ops.strings(names))))
    in_relations = _count_words(str_ops, spell_relations(str_ops, str_ops.strings(relation_names)))
    words = dict.fromkeys([*spoken, *by_frequency(in_relations), *by_frequency(in_names, least)])
    nodes = statistics.fmean(len(graph) + len(entities_of(graph)) for graph in graphs if graph)
    pace = length / usable / nodes
    return dataclasses.replace(draft, words=list(words), spoken=len(spoken), tokens_per_node=pace)


def count_text_words(texts: Iterable[Text]) -> Counter[str]:
    """How often each word occurs in the texts."""
    str_ops, counts = StringOps(), Counter[str]()
    for part in parts(texts):
        counts.update(_count_words(str_ops, str_ops.strings([text.text for text in part])))
    return counts


def _count_words(str_ops: StringOps, strings: Strings) -> Counter[str]:
    distinct, index = str_ops.unique(strings)
    tokens = tokenize(str_ops, distinct)
    uses = np.broadcast_to(np.bincount(index)[:, None], tokens.index.shape)
    counts = np.bincount(tokens.index.ravel(), uses.ravel())
    return Counter({word: int(n) for word, n in zip(tokens.words, counts, strict=True) if word})
