import math
import os
import sys
from pathlib import Path

import pytest

from cyclekeras import metrics
from cyclekeras.graph_text.corpus import Entry, Text
from cyclekeras.graph_text.datasets.webnlg import load_webnlg
from cyclekeras.graph_text.scores.evaluation import entity_coverage, triple_f1


def test_triple_f1_by_hand():
    truth = [[("A_b", "r", '"c"'), ("A_b", "s", "d")], [("e", "r", "f")]]
    found = [[("a b", "R", "c")], [("f", "r", "e")]]
    assert triple_f1(found, truth) == pytest.approx(100 * 2 * 1 / (2 + 3))


def test_entity_coverage_by_hand():
    assert entity_coverage(["A b likes c.", "A b."], [(("A_b", "r", "c"),)] * 2) == 50


def test_macro_f1_weighs_the_true_relations_alike():
    truth = [[("a", "r", "b"), ("a", "r", "c"), ("a", "s", "d")], [("e", "t", "f")]]
    found = [[("a", "r", "b"), ("a", "s", "d"), ("a", "other", "c")], []]
    assert metrics.triple_macro_f1(found, truth) == pytest.approx(100 * (2 / 3 + 1 + 0) / 3)


def test_linked_coverage_accepts_other_wordings_but_no_gaps():
    graph = (("Alan_Bean", "birthDate", '"1932-03-15"'),)
    texts = ["Alan Bean was born on March 15, 1932.", "Alan Bean was born.", ""]
    assert [metrics.linked_entity_coverage([text], [graph]) for text in texts] == [100, 0, 0]
    assert entity_coverage(texts, [graph] * 3) == 0


def test_edit_distance_by_hand():
    wordings = [["a b c", "a x c", "a b c d."], ["alone", "alone"], ["x", "y z"]]
    assert metrics.variation_edit_distance(wordings) == pytest.approx(((1 + 2 + 3) / 3 + 2) / 2)


@pytest.mark.parametrize("bleu", [metrics.bleu, metrics.challenge_bleu], ids=["bleu", "other name"])
def test_bleu_keeps_accents_and_reads_three_references(bleu):
    references = [["x", "y", "Ann was born in Malmö.", "Ann was born in Malmo."]]
    expected = 100 * (5 / 6 * 3 / 5 * 2 / 4 * 1 / 3) ** (1 / 4)
    assert bleu(["ann was born in Malmo ."], references) == pytest.approx(expected)


def test_chrf_plus_plus_by_hand():
    # The recall is 1. The precisions are of characters, then of words; the others have no truth.
    precision = (2 / 3 + 1 / 2 + 2 / 3 + 1 / 2) / 4
    found = metrics.chrf_plus_plus(["A b c"], [["x", "a b"]])
    assert found == pytest.approx(100 * 5 * precision / (4 * precision + 1))


def test_meteor_rouge_and_cider_by_hand():
    pytest.importorskip("pycocoevalcap")
    pair = ["Cats sat down"], [["dogs", "the cat sat right down"]]
    # Three matches, one of them by its stem, in two runs.
    mean = 3 / 5 / (0.9 + 0.1 * 3 / 5)
    assert metrics.meteor(*pair) == pytest.approx(100 * mean * (1 - 0.5 * (2 / 3) ** 3))
    precision, recall = 2 / 3, 2 / 5
    f_measure = 2.44 * precision * recall / (recall + 1.44 * precision)
    assert metrics.rouge_l(*pair) == pytest.approx(100 * f_measure)
    # One text is right. The other shares one word of two, and no longer n-gram.
    found = metrics.cider(["a b c d", "e x"], [["a b c d"], ["e f"]])
    assert found == pytest.approx((10 + 10 * (1 / 2) / 4) / 2)


class Scripted:
    """Right on the first entry, but for a missing list of entities, and wrong on the second."""

    def verbalize(self, graphs, variations=1, seed=0, distinct=True):
        texts = [["Ann is led by Bo .", "Bo leads Ann", "Bo rules Ann"], ["Cy"] * 3]
        return [row[:variations] for row in texts]

    def extract(self, texts):
        return [[("Ann", "leader", "Bo")] * bool(text.entities) for text in texts]


ENTRIES = [
    Entry((("Ann", "leader", "Bo"),), (Text("Ann is led by Bo.", ("Ann", "Bo")),) * 2, "City"),
    Entry((("Cy", "genre", "Jazz"),), (Text("Cy plays jazz.", ("Cy", "Jazz")),), "Artist"),
]


def test_every_score_is_given_for_all_seen_and_unseen():
    scores = metrics.graph_text_scores(Scripted(), ENTRIES, draws=2)
    expected = {
        "bleu": (100 * math.exp(1 - 10 / 7), 100, 0),
        "triple_f1": (200 / 3, 100, 0),
        "triple_macro_f1": (40, 100, 0),
        "entity_coverage": (50, 100, 0),
        "linked_entity_coverage": (50, 100, 0),
        "variations_in_2_draws": (1.5, 2, 1),
        "variation_edit_distance": (1, 1, 0),
    }
    for name, values in expected.items():
        assert [scores[name + end] for end in ("", "_seen", "_unseen")] == pytest.approx(values)
    assert metrics.graph_text_scores(Scripted(), ENTRIES, raw=True, draws=0)["triple_f1"] == 0


def test_scores_of_a_missing_extra_are_left_out_with_its_install_command(monkeypatch, caplog):
    monkeypatch.setitem(sys.modules, "pycocoevalcap.cider.cider", None)
    scores = metrics.graph_text_scores(Scripted(), ENTRIES, draws=0)
    assert "cider_d" not in scores and "chrf_plus_plus" in scores
    assert caplog.text.count("[metrics]") == 1 and "cider_d" in caplog.text


@pytest.mark.real_data
def test_bleu_reproduces_a_published_score():
    path = Path(os.environ["CYCLEKERAS_DATA"], "webnlg", "published_t5_small_outputs.txt")
    references = [[text.text for text in entry.texts] for entry in load_webnlg("test")]
    outputs = path.read_text("utf-8").splitlines()
    assert metrics.bleu(outputs, references) == pytest.approx(56.34, abs=0.01)
