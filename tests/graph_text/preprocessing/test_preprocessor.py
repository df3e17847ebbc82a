import itertools
import os
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchmarks.linker import linking_scores, read_enriched
from cyclekeras.graph_text.corpus import Text
from cyclekeras.graph_text.datasets.toy_corpus import toy_corpus
from cyclekeras.graph_text.datasets.webnlg import unpair
from cyclekeras.graph_text.preprocessing.bucketing import encode_graphs, encode_texts
from cyclekeras.graph_text.preprocessing.build_vocabulary import build_vocabulary
from cyclekeras.graph_text.preprocessing.encoded_corpus import EncodedCorpus, draw_apart
from cyclekeras.graph_text.preprocessing.gazetteer import Gazetteer
from cyclekeras.graph_text.preprocessing.preprocessor import Preprocessor, pointer
from cyclekeras.graph_text.preprocessing.string_ops import StringOps
from cyclekeras.graph_text.preprocessing.tokens import tokenize
from cyclekeras.graph_text.preprocessing.vocabulary import END, UNKNOWN_RELATION, Vocabulary
from cyclekeras.graph_text.scores.linking import find_mentions

TEXTS, GRAPHS = unpair(toy_corpus(100))


@given(st.text(st.characters(categories=["L", "M", "N", "P", "S", "Zs"]), max_size=40))
def test_tokens_join_into_their_text(text):
    str_ops = StringOps()
    tokens = tokenize(str_ops, str_ops.strings([text]))
    assert "".join(tokens.words[tokens.index[0]]).strip() == " ".join(text.split())


@pytest.mark.parametrize(
    ("entity", "text", "mention"),
    [
        ("Oslo_Airport", "They built the Oslo airport there.", "Oslo airport"),
        ("São_Tomé", "A flight to Sao Tome.", "Sao Tome"),
        ("São_Tomé", "A flight to Sa\u0303o Tome\u0301.", "Sa\u0303o Tome\u0301"),
        ('"1963-10-07"', "Born on October 7th, 1963 at home.", "October 7th, 1963"),
        ("1963-10-07", "Born on 7 Oct 1963.", "7 Oct 1963"),
        ("1963-10-07", "Born on 07/10/1963.", "07/10/1963"),
        ("2702.0", "It is 2,702 metres long.", "2,702"),
        ("Tide_(band)", "She sings for Tide.", "Tide"),
        ("Salem,_Oregon", "It lies in Salem.", "Salem"),
        ("United_Kingdom", "It is sold in the U.K. too.", "U.K."),
        ("Italy", "An Italian dish.", "Italian"),
        ("Massachusetts", "He moved to Massachusets.", "Massachusets"),
        ("Москва", "Он родился в Москве.", "Москве"),
        ("北京", "他住在北京。", "北京"),
        ("2702.0", "It is 2703 metres long.", None),
        ("Eagle_Award", "She won the Turner Award.", None),
        ("Greek_language", "The language there is Polish.", None),
        ("Verona,_Italy", "It is made in Italy.", None),
        ("Mira_Kovac", "Kovac left.", "Kovac"),
        ("Anna_Smith", "She worked as a pilot.", None),
    ],
)
def test_linker_finds_reworded_names(entity, text, mention):
    assert find_mentions([Text(text, (entity,))]) == [[(entity, mention)] if mention else []]


def test_linker_tells_nested_names_apart():
    text = Text(
        "Salem Airport serves Salem, a town in Oregon.",
        ("Oregon", "Salem,_Oregon", "Salem_Airport"),
    )
    expected = [
        ("Salem_Airport", "Salem Airport"),
        ("Salem,_Oregon", "Salem"),
        ("Oregon", "Oregon"),
    ]
    assert find_mentions([text]) == [expected]


def test_links_do_not_depend_on_the_batch():
    assert find_mentions(TEXTS[:30]) == [find_mentions([text])[0] for text in TEXTS[:30]]


@pytest.mark.real_data
def test_linker_against_the_enriched_corpus():
    path = Path(os.environ["CYCLEKERAS_DATA"], "webnlg", "enriched_v1.6_en.zip")
    scores = linking_scores(read_enriched(path, "dev"))
    assert min(scores["precision"], scores["recall"]) > 96


def test_known_names_are_found_without_a_list():
    preprocessor = Preprocessor(
        Vocabulary([], 0, ["r"], [1], ["New_York", "York", "New_York_City", "Rome"])
    )
    texts = [
        Text("From new york city to York, or York."),
        Text("Nowhere."),
        Text(""),
        Text("Rome", ("X",)),
    ]
    _, names = encode_texts(preprocessor, texts)
    found = [[name for name in row if name] for row in names.strings[names.index]]
    assert found == [["New_York_City", "York"], [], [], ["X"]]


def test_texts_come_back_from_their_tokens():
    preprocessor = Preprocessor(build_vocabulary(TEXTS, GRAPHS))
    features, names = encode_texts(preprocessor, TEXTS)
    assert ((features["tokens"] == END).sum(axis=1) == 1).all()
    written = preprocessor.decode_texts(features["tokens"][:, None], names)[:, 0]
    assert [text.replace("_", " ") for text in written] == [text.text for text in TEXTS]


def test_graph_features_number_entities_and_spell_nodes():
    preprocessor = Preprocessor(Vocabulary([" (", ")"], 2, ["near"], [1], []))
    graph = (("B_b", "near", "A"), ("A", "builtBy", "B_b"), ("A", "near", '"C c"'))
    features, nodes = encode_graphs(preprocessor, [graph, graph[:1]])
    assert features["subjects"].tolist() == [[0, 1, 1], [0, 0, 0]]
    assert features["objects"].tolist() == [[1, 0, 2], [1, 0, 0]]
    assert features["relations"].tolist() == [[2, UNKNOWN_RELATION, 2], [2, 0, 0]]
    tokens = np.array([[[pointer(0), pointer(4), 10, pointer(2), 11, END]]] * 2)
    assert preprocessor.decode_texts(tokens, nodes)[0, 0] == "B b built by (C c)"


def test_vocabulary_ignores_the_order_of_either_collection():
    assert build_vocabulary(TEXTS[::-1], GRAPHS[50:] + GRAPHS[:50]) == build_vocabulary(
        TEXTS, GRAPHS
    )


@pytest.mark.parametrize("shapes", [None, 3])
def test_batches_cover_both_piles_evenly(shapes):
    def numbered(corpus):
        corpus.features["entity_words"][:, 0, 0] = 1 + np.arange(len(corpus))
        return corpus

    preprocessor = Preprocessor(build_vocabulary(TEXTS, GRAPHS))
    corpora = (
        numbered(EncodedCorpus.of_texts(preprocessor, TEXTS[:120])),
        numbered(EncodedCorpus.of_graphs(preprocessor, GRAPHS[:60])),
    )
    batches = list(
        itertools.islice(draw_apart([(corpus, 10) for corpus in corpora], shapes=shapes), 24)
    )
    for side, passes in enumerate([2, 4]):
        rows = np.concatenate([batch[side]["entity_words"][:, 0, 0] for batch in batches])
        assert set(np.bincount(rows)[1:]) == {passes}
    if shapes:
        assert len({str([x.shape for side in b for x in side.values()]) for b in batches}) <= shapes


def found_in(text, names, tags=None):
    str_ops = StringOps()
    tokens = tokenize(str_ops, str_ops.strings([text]))
    tags = None if tags is None else np.array([[*map(int, tags), 0]])
    return [name for name in Gazetteer(str_ops, names).find(tokens, tags)[0] if name]


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("Tide_(band)", "She sings for Tide."),
        ("1963-10-07", "Born on October 7th, 1963."),
        ('"1963-10-07"', "Born on the 7th of October 1963."),
        ("The_Long_Way", "He wrote Long Way."),
    ],
)
def test_known_names_are_found_in_their_shorter_and_spoken_forms(name, text):
    assert found_in(text, ["Other", name]) == [name]


@pytest.mark.parametrize(
    ("text", "tags", "expected"),
    [
        ("Alan Shepherd flew", "120", ["Alan Shepherd"]),
        ("Alan Martin flew", "120", ["Alan Martin"]),
        ("Apollo 13 flew", "120", ["Apollo 13"]),
        ("Rome Town Hall", "122", ["Rome Town Hall"]),
        ("Rome , Italy", "122", ["Rome", "Italy"]),
        ("they rock Rome", "001", ["Rome"]),
        ("Xa , Yb , Xa", "10101", ["Xa", "Yb"]),
        ("Xa Yb near Rome Zc", "11011", ["Xa Yb", "Rome", "Zc"]),
        ("There is Xa", "101", ["Xa"]),
        ("I like Xa I", "1012", ["Xa I"]),
        ("Alan Dean flew", "100", ["Alan Dean"]),
        ("Rome Italy flew", "120", ["Rome Italy"]),
        ("The Silver Otter is", "1000", ["The Silver Otter"]),
        ("The Silver Otter is", "1120", ["The Silver Otter"]),
        ("The pub", "10", []),
        ("near Rome in", "122", ["Rome"]),
    ],
)
def test_tagged_spans_take_a_known_name_only_where_they_have_one(text, tags, expected):
    assert found_in(text, ["Alan_Shepard", "Apollo_12", "Rome", "Italy", "Rock"], tags) == expected


@pytest.mark.parametrize(
    ("known", "text", "tags", "expected"),
    [
        (["Alan_Bean"], "Alan Dean", "12", ["Alan Dean"]),
        (['"Paris, New York or Hong Kong"'], "Paris", "1", ["Paris"]),
        (["Australia"], "Austria", "1", ["Austria"]),
        (["C++"], "C", "1", ["C"]),
        (["C"], "C++", "122", ["C++"]),
        (["C", "C++"], "c++ or c", "12201", ["C++", "C"]),
        (["-6"], "6", "1", ["6"]),
        (["Springfield,_Illinois"], "Springfield, Ohio", "122", ["Springfield, Ohio"]),
        (["Springfield,_Illinois"], "Springfield, Ohio", "101", ["Springfield", "Ohio"]),
        (["Springfield,_Illinois"], "Springfield, a town", "1000", ["Springfield,_Illinois"]),
        (["Salem,_Oregon", "Salem_(film)"], "Salem", "1", ["Salem"]),
        (["Salem,_Oregon", '"Salem, Oregon"'], "Salem", "1", ["Salem,_Oregon"]),
        (["York_City"], "in York. City men", "01000", ["York"]),
    ],
)
def test_a_name_stays_as_written_unless_it_is_a_known_one(known, text, tags, expected):
    assert found_in(text, known, tags) == expected


def test_found_names_keep_to_the_limit_of_a_list():
    names = [str(number) for number in range(400)]
    assert found_in(" ".join(names), names) == names[:100]
