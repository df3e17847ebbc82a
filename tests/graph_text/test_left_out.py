"""What training leaves out is counted, and a one-off value is not learnt."""

import pytest

import cyclekeras as ck
from cyclekeras.errors import InputError
from cyclekeras.graph_text.files.shards import CorpusCache

TEXTS, GRAPHS = ck.data.unpair(ck.data.toy_corpus(40))
PRESET = ck.models.GraphTextPreset(width=8, reader="lstm", heads=1, latent=0, tagger=False)
NOTHING = ck.data.Text("Nothing here.")


def test_a_handful_of_usable_texts_among_many_is_refused():
    with pytest.raises(InputError, match="only 1 of 1,000 texts mention two entities"):
        PRESET.build(TEXTS[:1] + [NOTHING] * 999, GRAPHS)


@pytest.mark.parametrize("container", [list, CorpusCache])
def test_rows_that_are_left_out_are_counted_once(container, capsys):
    texts, graphs = container(TEXTS + [NOTHING] * 7), container([*GRAPHS, (), ()])
    next(iter(PRESET.build(texts, graphs).batches(texts, graphs)))
    message = capsys.readouterr().err
    assert message.count("training on 80 of 87 texts; 7 mention fewer than two entities") == 1
    assert message.count("training on 40 of 42 graphs; 2 have no triple") == 1


def test_a_value_of_one_graph_and_one_text_gets_no_word():
    graph = [("ID_5550123", "cargo", "tea"), ("ID_5550123", "launchYear", "1931")]
    text = {"text": "ID 5550123 of Zyx and Zyx carries tea.", "entities": ["ID_5550123", "tea"]}
    words = PRESET.build([*TEXTS, text], [*GRAPHS, graph]).vocabulary.words
    assert " tea" in words and not {" 5550123", " Zyx"} & set(words)
