"""Scores for verbalising and extracting. docs/metrics.md defines each."""

import itertools
import logging
import math
import re
from collections import Counter
from collections.abc import Sequence
from statistics import fmean
from typing import Any

import numpy as np
from rapidfuzz.distance import Levenshtein

from cyclekeras.extras import MissingExtraError
from cyclekeras.graph_text.corpus import (
    MAX_TEXT_CHARACTERS,
    Entry,
    Graph,
    Text,
    Triple,
    entities_of,
)
from cyclekeras.graph_text.datasets.webnlg import UNSEEN_CATEGORIES
from cyclekeras.graph_text.preprocessing.string_ops import StringOps
from cyclekeras.graph_text.preprocessing.tokens import spell_entities
from cyclekeras.graph_text.scores import text_overlap
from cyclekeras.graph_text.scores.linking import find_mentions

_OVERLAPS = {
    "bleu": text_overlap.bleu,
    "chrf_plus_plus": text_overlap.chrf_plus_plus,
    "meteor_nltk": text_overlap.meteor,
    "rouge_l": text_overlap.rouge_l,
    "cider_d": text_overlap.cider,
}

type Graphs = Sequence[Sequence[Triple]]


def graph_text_scores(
    model: Any,
    entries: Sequence[Entry],
    raw: bool = False,
    draws: int = 10,
    varied: int = 500,
    seed: int = 0,
    **options: Any,
) -> dict[str, float]:
    """Every score of a model that has `verbalize`, and may have `extract`, on paired entries.

    Where the entries hold both WebNLG's seen and its unseen categories, each score comes again
    with `_seen` and `_unseen` after its name. Scores whose extra is missing are left out.

    Args:
        raw: Withhold each text's list of entities from `extract`.
        draws: The draws of z for the variations. 0 leaves them out.
        varied: The most graphs to vary, evenly spread over the entries.
        options: For `verbalize`, when it writes the best texts.

    >>> entries = ck.data.toy_corpus(3)
    >>> ck.metrics.graph_text_scores(ck.models.RuleBased(), entries, draws=0)["entity_coverage"]
    100.0
    """
    graphs, rows = [entry.graph for entry in entries], range(len(entries))
    outputs = [texts[0] for texts in model.verbalize(graphs, **options)]
    found = {}
    if hasattr(model, "extract"):
        texts = [Text(text.text) if raw else text for entry in entries for text in entry.texts]
        answers = iter(model.extract(texts))
        found = {row: [next(answers) for _ in entries[row].texts] for row in rows}
    drawn = {}
    if draws and (stated := [row for row in rows if graphs[row]]):
        chosen = stated[:: math.ceil(len(stated) / varied)]
        drawn = dict(
            zip(chosen, _draw(model, [graphs[r] for r in chosen], draws, seed), strict=True)
        )
    unavailable: dict[str, Exception] = {}

    def scores_of(group: Sequence[int]) -> dict[str, float]:
        written, theirs = [outputs[row] for row in group], [graphs[row] for row in group]
        references = [[text.text for text in entries[row].texts] for row in group]
        scores = {}
        for name, score in _OVERLAPS.items():
            try:
                scores[name] = score(written, references)
            except MissingExtraError as error:
                unavailable[name] = error
        scores["entity_coverage"] = entity_coverage(written, theirs)
        scores["linked_entity_coverage"] = linked_entity_coverage(written, theirs)
        if found:
            ours = [triples for row in group for triples in found[row]]
            truth = [graphs[row] for row in group for _ in found[row]]
            scores["triple_f1"] = triple_f1(ours, truth)
            scores["triple_macro_f1"] = triple_macro_f1(ours, truth)
        if variants := [drawn[row] for row in group if row in drawn]:
            scores[f"variations_in_{draws}_draws"] = fmean(map(len, variants))
            scores["variation_edit_distance"] = variation_edit_distance(variants)
        return scores

    scores = scores_of(rows)
    unseen = [row for row in rows if entries[row].category in UNSEEN_CATEGORIES]
    if 0 < len(unseen) < len(rows):
        for suffix, group in ("seen", sorted(set(rows) - set(unseen))), ("unseen", unseen):
            scores |= {f"{name}_{suffix}": value for name, value in scores_of(group).items()}
    if unavailable:
        cause = next(iter(unavailable.values()))
        logging.getLogger(__name__).warning("Left out %s: %s", ", ".join(unavailable), cause)
    return scores


def triple_f1(found: Graphs, truth: Graphs) -> float:
    """Micro F1 of whole triples, ignoring case, quotes, spaces and underscores.

    It is 100 * 2 * right / (found + true), counted over all the graphs.

    >>> truth = [[("Ann_Lee", "knows", "Bo"), ("Bo", "age", "7"), ("Cy", "age", "9")]]
    >>> ck.metrics.triple_f1([[("ann lee", "knows", "Bo")]], truth)
    50.0
    """
    right, ours, theirs = _count_by_relation(found, truth)
    return 200 * right.total() / max(1, ours.total() + theirs.total())


def triple_macro_f1(found: Graphs, truth: Graphs) -> float:
    """The mean of `triple_f1` for each relation that the truth holds.

    >>> truth = [[("Ann", "knows", "Bo"), ("Bo", "age", "7"), ("Cy", "age", "9")]]
    >>> ck.metrics.triple_macro_f1([[("Ann", "knows", "Bo")]], truth)
    50.0
    """
    right, ours, theirs = _count_by_relation(found, truth)
    return sum(200 * right[r] / (ours[r] + theirs[r]) for r in theirs) / max(1, len(theirs))


def entity_coverage(outputs: Sequence[str], graphs: Sequence[Graph]) -> float:
    """The percentage of outputs that hold the name of every entity of their graph.

    >>> graph = [("Ann_Lee", "knows", "Bo")]
    >>> ck.metrics.entity_coverage(["Ann Lee knows Bo.", "She knows Bo."], [graph, graph])
    50.0
    """
    str_ops = StringOps()
    names = (spell_entities(str_ops, str_ops.strings(entities_of(graph))) for graph in graphs)
    covered = [all(n in text for n in row) for text, row in zip(outputs, names, strict=True)]
    return 100 * float(np.mean(covered))


def linked_entity_coverage(outputs: Sequence[str], graphs: Sequence[Graph]) -> float:
    """The percentage of outputs in which the linker finds every entity, also in other words.

    >>> graph = [("Ann", "birthDate", "1932-03-15")]
    >>> ck.metrics.linked_entity_coverage(["Ann was born on March 15, 1932."], [graph])
    100.0
    """
    texts = [Text(text, entities_of(graph)) for text, graph in zip(outputs, graphs, strict=True)]
    found = ({entity for entity, _ in mentions} for mentions in find_mentions(texts))
    return 100 * fmean(n >= set(text.entities) for text, n in zip(texts, found, strict=True))


def variation_edit_distance(wordings: Sequence[Sequence[str]]) -> float:
    """The mean edit distance, in tokens, between two texts of a graph that has several.

    >>> ck.metrics.variation_edit_distance([["Ann leads Bo.", "Ann now rules Bo."], ["Cy sings."]])
    2.0
    """
    tokens = [[*map(text_overlap.words, set(texts))] for texts in wordings]
    means = [
        fmean(itertools.starmap(Levenshtein.distance, itertools.combinations(texts, 2)))
        for texts in tokens
        if len(texts) > 1
    ]
    return fmean(means) if means else 0.0


def paired_scores(model: Any, entries: Sequence[Entry]) -> dict[str, float]:
    """A `GraphText`'s best texts against the references, and its triples against the graphs."""
    graphs = [entry.graph for entry in entries]
    outputs = model.predict(graphs)
    found = model.extract([text for entry in entries for text in entry.texts])
    return {
        "bleu": text_overlap.bleu(outputs, [[text.text for text in e.texts] for e in entries]),
        "triple_f1": triple_f1(found, [entry.graph for entry in entries for _ in entry.texts]),
        "entity_coverage": entity_coverage(outputs, graphs),
    }


def unpaired_scores(model: Any, graphs: Sequence[Graph]) -> dict[str, float]:
    """What can be scored without pairs: whether graphs come back from their own texts."""
    outputs = model.predict(graphs)
    return {
        "round_trip_f1": triple_f1(read_back(model, outputs, graphs), graphs),
        "entity_coverage": entity_coverage(outputs, graphs),
    }


def read_back(model: Any, outputs: Sequence[str], graphs: Sequence[Graph]) -> list[list[Triple]]:
    """The triples of a model's own texts. One that is too long for `extract` has none."""
    rows = [row for row, text in enumerate(outputs) if len(text) <= MAX_TEXT_CHARACTERS]
    found = model.extract([Text(outputs[row], entities_of(graphs[row])) for row in rows])
    by_row = dict(zip(rows, found, strict=True))
    return [by_row.get(row, []) for row in range(len(outputs))]


def variations(model: Any, graphs: Sequence[Graph], draws: int = 10, seed: int = 0) -> float:
    """The mean number of distinct best texts over `draws` draws of z from the prior."""
    return fmean(map(len, _draw(model, graphs, draws, seed)))


def _draw(model: Any, graphs: Sequence[Graph], draws: int, seed: int) -> list[list[str]]:
    """The distinct texts of each graph. A model's first text is at the mean of z, not a draw."""
    written = model.verbalize(graphs, draws + 1, seed, distinct=False)
    return [sorted(set(texts[1:])) for texts in written]


def _count_by_relation(found: Graphs, truth: Graphs) -> list[Counter[str]]:
    """The triples that are right, those found, and those that are true."""

    def keys(triples: Sequence[Triple]) -> set[tuple[str, ...]]:
        return {tuple(re.sub(r'[\s_"]', "", part).lower() for part in t) for t in triples}

    pairs = [(keys(ours), keys(theirs)) for ours, theirs in zip(found, truth, strict=True)]
    kinds = [a & b for a, b in pairs], [a for a, _ in pairs], [b for _, b in pairs]
    return [Counter(triple[1] for triples in kind for triple in triples) for kind in kinds]
