import base64
import json
from xml.etree import ElementTree

import pytest
from hypothesis import given
from hypothesis import strategies as st

from cyclekeras.report import write_report
from cyclekeras.report.graph_layout import as_trees

HOSTILE = "</td><script>alert(1)</script> &amp; \"'{{ 7 * 7 }} 東京"


def report(folder, metrics, **settings):
    """The body of the page, which is well-formed apart from its images."""
    (folder / "settings.json").write_text(json.dumps({"model": "graph-text", **settings}))
    (folder / "metrics.json").write_text(json.dumps(metrics))
    page = write_report(folder).read_text("utf-8")
    body = page[page.index("<body>") : page.index("</html>")]
    return ElementTree.fromstring(body.replace('">\n<h2>', '"/>\n<h2>').replace('">\n\n', '"/>'))


def texts(body, css_class):
    return ["".join(e.itertext()) for e in body.iter() if css_class in e.get("class", "").split()]


def test_users_text_stays_text(tmp_path):
    graph = [[HOSTILE, HOSTILE, HOSTILE]]
    example = {"graph": graph, "verbalized": [HOSTILE], "text": HOSTILE, "extracted": []}
    metrics = {"scored_on": HOSTILE, "label_shares": {HOSTILE: 1}, "examples": [example]}
    body = report(tmp_path, metrics, columns=HOSTILE)
    assert body.find(".//script") is None
    # Once in the protocol, a score, a setting and each text; thrice in the graph and as lost.
    assert "".join(body.itertext()).count(HOSTILE) == 11


def test_a_round_trip_shows_what_was_lost_and_invented(tmp_path):
    graph = [["a", "kept", "b"], ["b", "dropped", "c"]]
    example = {"graph": graph, "round_trip": [graph[0], ["a", "invented", "c"]]}
    body = report(tmp_path, {"examples": [example]})
    assert texts(body, "wrong") == ["invented"]
    assert texts(body, "lost") == ["Lost: b · dropped · c"]


@pytest.mark.core
def test_scores_have_their_protocol_and_pictures_are_inside(tmp_path):
    (tmp_path / "losses.png").write_bytes(b"\x89PNG curves")
    body = report(tmp_path, {"bleu": 46.123456, "bleu_unseen": 35.0, "chains": {"travel": 0.5}})
    rows = [[cell.text for cell in row] for row in body.find("table")]
    assert [row[:2] for row in rows] == [
        ["bleu", "46.123"],
        ["bleu_unseen", "35"],
        ["chains / travel", "0.5"],
    ]
    assert "three references" in rows[0][2] and "unseen categories" in rows[1][2]
    (source,) = (image.get("src") for image in body.iter("img"))
    assert base64.b64decode(source.removeprefix("data:image/png;base64,")) == b"\x89PNG curves"


@given(st.lists(st.tuples(*map(st.sampled_from, ["abcde", "rs", "abcde"])), max_size=12))
def test_trees_hold_each_triple_once_whatever_the_cycles(triples):
    def edges(node):
        for (_, relation, _), child in node.branches:
            yield node.name, relation, child.name
            yield from edges(child)

    assert sorted(edge for root in as_trees(triples) for edge in edges(root)) == sorted({*triples})
