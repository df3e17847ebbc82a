import os
from pathlib import Path

import pytest

from cyclekeras.data.webnlg import load_webnlg
from cyclekeras.metrics.graph_text import challenge_bleu, entity_coverage, triple_f1


def test_triple_f1_by_hand():
    truth = [[("A_b", "r", '"c"'), ("A_b", "s", "d")], [("e", "r", "f")]]
    found = [[("a b", "R", "c")], [("f", "r", "e")]]
    assert triple_f1(found, truth) == pytest.approx(100 * 2 * 1 / (2 + 3))


def test_entity_coverage_by_hand():
    assert entity_coverage(["A b likes c.", "A b."], [(("A_b", "r", "c"),)] * 2) == 50


@pytest.mark.real_data
def test_bleu_reproduces_a_published_score():
    path = Path(os.environ["CYCLEKERAS_DATA"], "webnlg", "published_t5_small_outputs.txt")
    references = [[text.text for text in entry.texts] for entry in load_webnlg("test")]
    outputs = path.read_text("utf-8").splitlines()
    assert challenge_bleu(outputs, references) == pytest.approx(56.34, abs=0.01)
