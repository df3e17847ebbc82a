"""Scores a WebNLG run as CycleGT (Guo et al. 2020) does, for comparison with published figures.

python benchmarks/cyclegt_protocol.py runs/webnlg $CYCLEKERAS_DATA/webnlg/cyclegt_dev_test.zip

A row of CycleGT's files is a graph, and a lower-case template with a mark for each mention.
docs/metrics.md describes the protocol.
"""

import argparse
import json
import re
import zipfile
from collections.abc import Sequence
from statistics import fmean
from typing import Any, NamedTuple

from sacrebleu.metrics import BLEU
from sklearn.metrics import f1_score

from cyclekeras.graph_text.corpus import Entry, Graph, Text, Triple, entities_of
from cyclekeras.graph_text.datasets.webnlg import UNSEEN_CATEGORIES, load_webnlg
from cyclekeras.graph_text.preprocessing.string_ops import StringOps
from cyclekeras.graph_text.preprocessing.tokens import spell_entities
from cyclekeras.training.runs.run import Run

MARK = re.compile(r"<ENT_(\d+)>")
TOKEN = re.compile(r"'s\b|\w+(?:[-/.]\w+)*|\S")
NO_RELATION = ""


class Row(NamedTuple):
    """`names` gives CycleGT's tokenised form of each of WebNLG's names, in the marks' order."""

    graph: Graph
    template: str
    names: dict[str, str]
    seen: bool


def read_rows(archive: str, split: str, entries: Sequence[Entry]) -> list[Row]:
    """The rows, with names spelt as in WebNLG, which is how the model learnt them."""

    def squeezed(name: str) -> str:
        return re.sub(r"[\s_]", "", re.sub("``|''", '"', name))

    def key(graph: Sequence[Sequence[str]]) -> frozenset[tuple[str, ...]]:
        return frozenset(tuple(map(squeezed, triple)) for triple in graph)

    entry_of = {key(entry.graph): entry for entry in entries}
    with zipfile.ZipFile(archive) as files:
        records = json.loads(files.read(f"cyclegt/{split}.json"))
    rows = []
    for record in records:
        triples = [(" ".join(s), r, " ".join(o)) for s, r, o in record["relations"]]
        entry = entry_of[key(triples)]
        spelt = {squeezed(name): name for name in entities_of(entry.graph)}
        graph = tuple((spelt[squeezed(s)], r, spelt[squeezed(o)]) for s, r, o in triples)
        names = {spelt[squeezed(name)]: name for name in map(" ".join, record["entities"])}
        rows.append(Row(graph, record["text"], names, entry.category not in UNSEEN_CATEGORIES))
    return rows


def written(names: Sequence[str]) -> list[str]:
    """The names as our texts hold them."""
    return list(spell_entities(StringOps(), StringOps().strings(list(names))))


def refill(template: str, names: Sequence[str]) -> str:
    return MARK.sub(lambda mark: names[int(mark[1])], template)


def as_tokens(output: str, row: Row) -> str:
    """One of our texts as CycleGT would have written it: its names, and Treebank-like words."""
    forms = dict(zip(written(list(row.names)), row.names.values(), strict=True))
    any_name = "|".join(map(re.escape, sorted(forms, key=len, reverse=True)))
    pieces = re.split(rf"(?<!\w)({any_name})(?!\w)", output)
    return " ".join(forms.get(p) or " ".join(TOKEN.findall(p)).replace('"', "``") for p in pieces)


def as_prose(row: Row) -> Text:
    """The refilled template, spaced and capitalised like the texts that the model trained on."""
    template = re.sub(r" ([.,;:)]|'s\b)|(\() ", r"\1\2", row.template).replace("``", '"')
    template = re.sub(r"(^|\. )[a-z]", lambda start: start[0].upper(), template)
    return Text(refill(template, written(list(row.names))), entities_of(row.graph))


def bleu(rows: Sequence[Row], outputs: dict[Graph, str]) -> float:
    """Corpus BLEU-4 in lower case, of one text a graph against all its refilled templates."""
    groups: dict[Graph, list[Row]] = {}
    for row in rows:
        groups.setdefault(row.graph, []).append(row)
    references = [[refill(r.template, list(r.names.values())) for r in g] for g in groups.values()]
    columns = [
        [texts[i] if i < len(texts) else None for texts in references]
        for i in range(max(map(len, references)))
    ]
    scorer: Any = BLEU(lowercase=True, tokenize="none", smooth_method="none", force=True)
    texts = [as_tokens(outputs[graph], group[0]) for graph, group in groups.items()]
    return scorer.corpus_score(texts, columns).score


def f1_scores(found: Sequence[tuple[Row, Sequence[Triple]]]) -> dict[str, float]:
    """F1 of one label for each ordered pair, over the relations that the truth holds."""
    truth, guesses = [], []
    for row, triples in found:
        mentioned = {list(row.names)[int(number)] for number in MARK.findall(row.template)}
        last = {(s, o): r for s, r, o in row.graph if {s, o} <= mentioned}
        surest = {(s, o): r for s, r, o in reversed(triples)}
        for pair in last.keys() | surest.keys():
            truth.append(last.get(pair, NO_RELATION))
            guesses.append(surest.get(pair, NO_RELATION))
    counted = {"labels": sorted(set(truth) - {NO_RELATION}), "zero_division": 0}
    return {
        f"{mean}_f1": 100 * f1_score(truth, guesses, average=mean, **counted)
        for mean in ("micro", "macro")
    }


def score(model: Any, rows: Sequence[Row], draws: int) -> dict[str, float]:
    graphs = list(dict.fromkeys(row.graph for row in rows))
    wordings = model.verbalize(graphs, 1 + draws, distinct=False)
    outputs, *drawn = (
        dict(zip(graphs, texts, strict=True)) for texts in zip(*wordings, strict=True)
    )
    found = list(zip(rows, model.extract([as_prose(row) for row in rows]), strict=True))
    scores = {"bleu": bleu(rows, outputs), **f1_scores(found)}
    if not all(row.seen for row in rows):
        for group, seen in ("seen", True), ("unseen", False):
            part = [(row, triples) for row, triples in found if row.seen == seen]
            ours = {"bleu": bleu([row for row, _ in part], outputs), **f1_scores(part)}
            scores |= {f"{name}_{group}": value for name, value in ours.items()}
    if draws:
        # CycleGT writes its one text at a draw of z, where ours is at the mean.
        scores["bleu_at_drawn_z"] = fmean(bleu(rows, texts) for texts in drawn)
        scores[f"variations_in_{draws}_draws"] = fmean(len(set(texts[1:])) for texts in wordings)
    return scores


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run")
    parser.add_argument("archive")
    parser.add_argument("--split", choices=["dev", "test"], default="dev")
    parser.add_argument("--draws", type=int, default=10, help="0 leaves out the variations")
    flags = parser.parse_args()
    rows = read_rows(flags.archive, flags.split, load_webnlg(flags.split))
    scores = score(Run(flags.run).load(), rows, flags.draws)
    rounded = {name: round(value, 2) for name, value in scores.items()}
    print(json.dumps({"scored_on": f"CycleGT's {flags.split} file", **rounded}))


if __name__ == "__main__":
    main()
