"""Scores for verbalising and extracting. All are percentages, apart from `variations`."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np
from sacrebleu.metrics import BLEU

from cyclekeras.data.corpus import Entry, Graph, Text, Triple, entities_of
from cyclekeras.data.kit import Kit
from cyclekeras.data.tokens import spell_entities

_REFERENCES = 3


def challenge_bleu(outputs: Sequence[str], references: Sequence[Sequence[str]]) -> float:
    """WebNLG 2017's BLEU: lower case, split at each non-word character, first three references."""

    def words(text: str) -> str:
        return " ".join(re.sub(r"(\W)", r" \1 ", text.lower()).split())

    columns = [
        [words(texts[i]) if i < len(texts) else None for texts in references]
        for i in range(_REFERENCES)
    ]
    scorer: Any = BLEU(tokenize="none", smooth_method="none", force=True)
    return scorer.corpus_score([words(output) for output in outputs], columns).score


def triple_f1(found: Sequence[Sequence[Triple]], truth: Sequence[Sequence[Triple]]) -> float:
    """Micro F1 of whole triples, ignoring case, quotes, spaces and underscores."""

    def keys(triples: Sequence[Triple]) -> set[tuple[str, ...]]:
        return {tuple(re.sub(r'[\s_"]', "", part).lower() for part in t) for t in triples}

    pairs = [(keys(ours), keys(theirs)) for ours, theirs in zip(found, truth, strict=True)]
    return 200 * sum(len(a & b) for a, b in pairs) / max(1, sum(len(a) + len(b) for a, b in pairs))


def entity_coverage(outputs: Sequence[str], graphs: Sequence[Graph]) -> float:
    """The share of outputs that hold the name of every entity of their graph."""
    kit = Kit()
    names = (spell_entities(kit, kit.strings(entities_of(graph))) for graph in graphs)
    covered = [all(n in text for n in row) for text, row in zip(outputs, names, strict=True)]
    return 100 * float(np.mean(covered))


def paired_scores(model: Any, entries: Sequence[Entry]) -> dict[str, float]:
    """A `GraphText`'s best texts against the references, and its triples against the graphs."""
    graphs = [entry.graph for entry in entries]
    outputs = model.predict(graphs)
    found = model.extract([text for entry in entries for text in entry.texts])
    return {
        "bleu": challenge_bleu(outputs, [[text.text for text in e.texts] for e in entries]),
        "triple_f1": triple_f1(found, [entry.graph for entry in entries for _ in entry.texts]),
        "entity_coverage": entity_coverage(outputs, graphs),
    }


def unpaired_scores(model: Any, graphs: Sequence[Graph]) -> dict[str, float]:
    """What can be scored without pairs: whether graphs come back from their own texts."""
    outputs = model.predict(graphs)
    texts = [Text(text, entities_of(graph)) for text, graph in zip(outputs, graphs, strict=True)]
    return {
        "round_trip_f1": triple_f1(model.extract(texts), graphs),
        "entity_coverage": entity_coverage(outputs, graphs),
    }


def variations(model: Any, graphs: Sequence[Graph], draws: int = 10, seed: int = 0) -> float:
    """The mean number of distinct best texts over `draws` draws of z from the prior."""
    written = model.verbalize(graphs, draws + 1, seed, distinct=False)
    return float(np.mean([len(set(texts[1:])) for texts in written]))
