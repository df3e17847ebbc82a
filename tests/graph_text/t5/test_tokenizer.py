"""Our subword tokens against those of the `sentencepiece` package, on T5's real vocabulary."""

import dataclasses
import functools
import unicodedata

import numpy as np
import pytest
import sentencepiece
from hypothesis import example, given
from hypothesis import strategies as st

import cyclekeras as ck
from cyclekeras.graph_text.corpus import Text, entities_of
from cyclekeras.graph_text.preprocessing.bucketing import encode_graphs, encode_texts
from cyclekeras.graph_text.preprocessing.build_vocabulary import build_vocabulary
from cyclekeras.graph_text.preprocessing.preprocessor import pointer
from cyclekeras.graph_text.preprocessing.string_ops import StringOps
from cyclekeras.graph_text.preprocessing.vocabulary import END
from cyclekeras.graph_text.pretrained.files import find_files
from cyclekeras.graph_text.t5.checkpoints import from_sentencepiece
from cyclekeras.graph_text.t5.preprocessor import SubwordPreprocessor
from cyclekeras.graph_text.t5.preset import subwords_of
from cyclekeras.graph_text.t5.tokenizer import UNKNOWN, UnigramTokenizer

tf = pytest.importorskip("tensorflow")
from cyclekeras.graph_text.export.string_ops import TFStringOps  # noqa: E402

TEXT = Text("Ada (built in Rome). It cost $1,500 (10%).", ("Ada", "Rome"))


@pytest.fixture(scope="module")
def proto():
    return find_files("google-t5/t5-small", ["spiece.model"])[-1].read_bytes()


@pytest.fixture(scope="module")
def theirs(proto):
    return sentencepiece.SentencePieceProcessor(model_proto=proto)


@pytest.fixture(scope="module")
def subwords(proto):
    return from_sentencepiece(proto, "t5-small")


@pytest.fixture(scope="module")
def preprocessor(subwords):
    return SubwordPreprocessor(build_vocabulary([TEXT], [(("Ada", "in", "Rome"),)]), subwords)


def rows(tokenize, texts):
    return [row[row > 0].tolist() for row in np.array(tokenize(np.array(texts, object)))]


@pytest.fixture(scope="module")
def ours(subwords):
    """In NumPy, and in a graph that is traced once for any input."""
    in_graph = UnigramTokenizer(subwords, TFStringOps()).tokenize
    spec = tf.TensorSpec([None], tf.string)
    both = UnigramTokenizer(subwords, StringOps()).tokenize, tf.function(in_graph, [spec], False)
    return [functools.partial(rows, tokenize) for tokenize in both]


# Digits and dots make paths that tie. The rest is unknown to T5, or changed by normalisation.
letters = st.sampled_from([*"aeinrstAB0001..-)%'   éłę北ﬁ²½…™´Ｗｶﾞㄱㅏ▁\u200b\u00a0\u0301", "</s>"])
texts = st.lists(letters, max_size=60).map(lambda x: unicodedata.normalize("NFC", "".join(x)))


@given(st.lists(texts, min_size=1, max_size=20))
@example([""])
@example(["Wałęsa", "", "U.S. (1,000,000).", "ｅ\u0301 ﬁne km²", "\u200b", "<extra_id_0> <unk>"])
def test_tokens_are_sentencepieces(ours, theirs, batch):
    for tokenize in ours:
        assert tokenize(batch) == theirs.encode(batch)


@pytest.mark.real_data
def test_tokens_are_sentencepieces_on_webnlg(ours, theirs):
    entries = ck.data.load_webnlg("dev")
    names = {name.replace("_", " ") for entry in entries for name in entities_of(entry.graph)}
    batch = [*names, *(text.text for entry in entries for text in entry.texts)]
    assert len(batch) > 3000
    batch.sort(key=len)
    for some in np.array_split(np.array(batch, object), 8):
        for tokenize in ours:
            assert tokenize(some) == theirs.encode(some.tolist())


def test_the_model_reads_and_learns_to_write_those_tokens(preprocessor, subwords, theirs):
    graph, _ = encode_graphs(preprocessor, [(("Apollo_(1969).", "areaKm²", "10%."),)])
    assert graph["source"][0].tolist() == theirs.encode("Apollo (1969). area km² 10%.")
    [targets] = encode_texts(preprocessor, [TEXT], training=True)[0]["subwords"].tolist()
    ending = theirs.encode("Rome). It cost $1,500 (10%).")[1:]
    assert targets == [pointer(0), *theirs.encode("(built in"), pointer(2), *ending, END]
    assert set(ending) <= set(subwords_of(subwords, [TEXT]))


def test_a_name_that_normalisation_empties_is_unknown_and_so_copied(preprocessor):
    graph, _ = encode_graphs(preprocessor, [(("\ufffd", "in", "Rome"),)])
    assert graph["entity_subwords"][0, 0].tolist() == [UNKNOWN]


def test_a_token_that_spans_words_is_split_for_the_readers(preprocessor, theirs):
    ids = theirs.piece_to_id([").", "▁(1", "▁the", "▁"])
    table = preprocessor.split_at_words([0, END, UNKNOWN, *ids])
    found = [theirs.id_to_piece(row[row > 0].tolist()) for row in table[[END, *ids]]]
    assert found == [["</s>"], [")", "."], ["▁(", "1"], ["▁the"], ["▁"]]


def test_a_model_that_was_trained_on_single_words_keeps_its_tokens(subwords, theirs):
    old = dataclasses.replace(subwords, character_map="", split_at_punctuation=True)
    [ids] = rows(UnigramTokenizer(old, StringOps()).tokenize, ["Wałęsa (10%)."])
    assert ids[:5] == [*theirs.encode("Wa"), UNKNOWN, UNKNOWN, 7, 9]
    assert theirs.id_to_piece(ids[5:]) == ["▁(", "10", "%", ")", "."]
