"""Scores and times the entity linker on the enriched WebNLG corpus.

python benchmarks/linker.py $CYCLEKERAS_DATA/webnlg/enriched_v1.6_en.zip
"""

import json
import os
import sys
import time
import zipfile
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import regex

from cyclekeras.graph_text.corpus import Text
from cyclekeras.graph_text.files.webnlg_xml import parse_entries
from cyclekeras.graph_text.scores.linking import Mention, find_mentions


class Marked(NamedTuple):
    """A text and its true mentions."""

    text: Text
    mentions: list[Mention]


def read_enriched(path: str | os.PathLike[str], split: str) -> list[Marked]:
    """The texts of a split of the corpus's zip file, with their mentions other than pronouns."""
    with zipfile.ZipFile(path) as archive:
        names = sorted(n for n in archive.namelist() if f"/{split}/" in n and n.endswith(".xml"))
        entries = [e for n in names for _, e in parse_entries(archive.read(n).decode(), n)]
    marked = []
    for entry in entries:
        triples = [(triple.text or "").split(" | ") for triple in entry.iter("mtriple")]
        entities = tuple(sorted({name.strip() for s, *_, o in triples for name in (s, o)}))
        for lex in entry.iter("lex"):
            references = [r for r in lex.iter("reference") if r.get("type") != "pronoun"]
            mentions = [(r.get("entity", ""), r.text or "") for r in references]
            if mentions and (text := lex.findtext("text")):
                marked.append(Marked(Text(text, entities), mentions))
    return marked


def linking_scores(marked: Sequence[Marked]) -> dict[str, float]:
    """Percentages. Mentions of an entity agree if one's letters and digits contain the other's.

    `precision` counts the mentions found, `recall` the entities that a text truly mentions, and
    `complete_texts` the texts in which all of those were found.
    """
    tally: Counter[str] = Counter()
    for (_, truth), found in zip(marked, find_mentions([m.text for m in marked]), strict=True):
        right = [entity for entity, words in found if any(_agree(entity, words, t) for t in truth)]
        wanted = {entity for entity, _ in truth}
        tally.update(right=len(right), found=len(found), wanted=len(wanted))
        tally.update(recalled=len(set(right)), complete=int(wanted <= set(right)))
    return {
        "precision": 100 * tally["right"] / tally["found"],
        "recall": 100 * tally["recalled"] / tally["wanted"],
        "complete_texts": 100 * tally["complete"] / len(marked),
    }


def _agree(entity: str, words: str, truth: Mention) -> bool:
    ours, theirs = (regex.sub(r"[\W_]", "", s).lower() for s in (words, truth[1]))
    return entity == truth[0] and (ours in theirs or theirs in ours)


if __name__ == "__main__":
    for split in ("dev", "test"):
        marked = read_enriched(sys.argv[1], split)
        start = time.perf_counter()
        scores = linking_scores(marked)
        scores["texts_per_second"] = len(marked) / (time.perf_counter() - start)
        print(json.dumps({"split": split, **{name: round(x, 1) for name, x in scores.items()}}))
