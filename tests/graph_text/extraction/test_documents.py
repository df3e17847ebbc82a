"""What surrounds the networks, with rules in their place."""

import itertools
import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cyclekeras.errors import InputError
from cyclekeras.graph_text.corpus import Text, as_pair
from cyclekeras.graph_text.extraction.documents import as_vectors, passages
from cyclekeras.graph_text.extraction.facts import Facts, read_facts
from cyclekeras.graph_text.extraction.passages import PASSAGE_WORDS
from cyclekeras.graph_text.extraction.words import words_of
from cyclekeras.graph_text.files.shards import CorpusCache
from cyclekeras.graph_text.inputs import Collections, as_texts
from cyclekeras.graph_text.preprocessing.attributes import as_triples
from cyclekeras.graph_text.preprocessing.preprocessor import Preprocessor
from cyclekeras.graph_text.preprocessing.string_ops import StringOps
from cyclekeras.graph_text.preprocessing.tokens import tokenize
from cyclekeras.graph_text.preprocessing.vocabulary import FIRST_RELATION, Vocabulary

OPS = StringOps()
PLACES = [f"Town{a}{b}" for a in "abcdefghijklmnopqrst" for b in "abcdefghijklmnopqrst"]
FILLER = "Nothing much happened for a good many years after that. " * 10


class Recording(Preprocessor):
    def encode_mentions(self, text, *args):
        self.passages += [[*filter(None, row)] for row in text.words[text.index]]
        return super().encode_mentions(text, *args)


def first_to_each(text, schema):
    """Relates a passage's first entity to each of the others. Earlier ones are surer."""
    real = text["entity_words"][:, 1:, 0] != 0
    objects = np.arange(1, real.shape[1] + 1) * real
    confidence = (1 / (1 + objects)).astype("float32")
    return {
        "subjects": 0 * objects,
        "relations": FIRST_RELATION * real,
        "objects": objects,
        "confidence": confidence,
    }


def read(*texts, known=("Mira_Kovac", "Tom_Okafor", *PLACES)):
    """The facts, and the words of each passage that the reader got."""
    preprocessor = Recording(Vocabulary([], 0, ["r"], [1], known))
    preprocessor.passages = []
    vectors = as_vectors([Text(text) if isinstance(text, str) else text for text in texts])
    found = read_facts(
        preprocessor, None, first_to_each, *vectors, OPS.strings(["r"]), as_triples([])
    )
    return [*map(Facts._make, zip(*found, strict=True))], preprocessor.passages


@pytest.mark.parametrize(
    "marked",
    [
        "Ann left. |Bo stayed! |Why? |Nobody knows.",
        "Dr. J. R. Smith of St. Louis paid 3.5 dollars, e.g. Monday, to Mrs. Lee in the U.S. Army.",
        'She said "Go home." |He went (on Oct. 7). |That was all.',
        "It is near the Holiday Inn. |It is run by J. A. Smith.",
        "A heading\n\n|a paragraph with\na wrapped line",
        "他住在北京。|她住在上海。",
        "Он родился в Москве. |Она нет.",
    ],
)
def test_sentences(marked):
    text = marked.replace("|", "")
    words = words_of(OPS, OPS.strings([text]))
    edges = [*words.start[words.sentences], len(text)]
    assert "|".join(text[a:b] for a, b in itertools.pairwise(edges)) == marked


@given(st.lists(st.text("aB.1, \n\t\x1f\u00a0é茶😀", max_size=20), min_size=1, max_size=3))
def test_words_are_those_of_training_at_their_places_in_the_text(texts):
    words, tokens = words_of(OPS, OPS.strings(texts)), tokenize(OPS, OPS.strings(texts))
    found = words.tokens.words[words.tokens.index]
    assert [*filter(None, found)] == [*filter(None, tokens.words[tokens.index].ravel())]
    places = zip(words.text, words.start, words.end, strict=True)
    assert [texts[row][start:end] for row, start, end in places] == [w.strip() for w in found]


def test_evidence_is_the_closest_pair_in_the_text_as_it_was_given():
    text = " \n😀 Zoe\u0308 sang.  Zoe\u0308 left Sa\u0303o Tome\u0301 for good, for São Tomé."
    for given_text in text, Text(text, ("São_Tomé", "Zoë")):
        (fact,), _ = read("", given_text, known=["Zoë", "São_Tomé"])
        assert fact[:4] == (1, "Zoë", "r", "São_Tomé")
        assert fact[5:] == (16, 20, 26, 36)


def test_a_long_run_of_pronouns_keeps_its_topic():
    def life(name, places):
        return f"{name} was born. " + "".join(f"She then lived in {p} for a year. " for p in places)

    facts, seen = read(life("Mira Kovac", PLACES[:50]) + life("Tom Okafor", PLACES[50:100]))
    pairs = [(fact.subject, fact.object) for fact in facts]
    assert len(pairs) == len(set(pairs))
    assert {("Mira_Kovac", place) for place in PLACES[:50]} <= set(pairs)
    assert {("Tom_Okafor", place) for place in PLACES[60:100]} <= set(pairs)
    assert max(map(len, seen)) <= PASSAGE_WORDS
    assert all(words[-1] == "." for words in seen)
    assert [f.confidence for f in facts] == sorted((f.confidence for f in facts), reverse=True)


def test_context_alone_gives_no_triple():
    before = "Mira Kovac saw Townaa. " + "So " * (PASSAGE_WORDS - 8) + "on. "
    facts, seen = read(before + "She saw Townab" + " again" * 20 + ".")
    assert len(seen) == 2 and all(" Townaa" in words for words in seen)
    assert [(f.object, f.confidence) for f in facts] == [
        ("Townaa", 0.5),
        ("Townab", np.float32(1 / 3)),
    ]


def test_an_endless_sentence_loses_no_word_and_parts_no_name():
    names = [f"{place} {place}s" for place in PLACES]
    facts, seen = read(" and ".join(names) + " " + "x" * 100_000, known=names)
    assert {fact.object for fact in facts} == set(names[1:])
    assert max(map(len, seen)) <= 1.4 * PASSAGE_WORDS
    assert all(
        a + b in "".join(map("".join, seen)) for a, b in zip(names, [" and"] * 399, strict=False)
    )


def test_only_what_a_passage_mentions_is_read():
    listed = ("Mira_Kovac", "Austria", "1999", *(f"{place} Junction" for place in PLACES[:200]))
    text = f"Mira Kovac left Austria. {FILLER} Kovac saw Austria."
    facts, seen = read(Text(text, listed), Text("", listed), Text("Mira Kovac, 1931.", listed))
    assert [fact[:4] for fact in facts] == [(0, "Mira_Kovac", "r", "Austria")]
    assert any(" saw" in words for words in seen)


def test_a_poor_match_is_no_mention_of_what_another_passage_names():
    poor = f"{FILLER * 2} Mira Kovac likes Australia."
    assert read(Text(poor, ("Mira_Kovac", "Austria")))[0]
    assert not read(
        Text(f"There are hills. Some are in Austria. {poor}", ("Mira_Kovac", "Austria"))
    )[0]


def test_memory_is_in_line_with_the_text():
    tracemalloc.start()
    facts, _ = read(*[" ".join(PLACES)] * 20)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert len(facts) >= 20 * 399 and peak < 50e6


def test_training_takes_long_documents_in_passages_and_short_texts_as_they_are():
    short = Text(FILLER.strip(), ("Nobody",))
    long = Text(
        "".join(f"Mira Kovac saw {p}. " for p in PLACES[:150]).strip(),
        (*PLACES[:150], "Mira_Kovac"),
    )
    parts = list(passages([long]))
    assert " ".join(part.text for part in parts) == long.text
    assert all(
        {*part.entities} == {"Mira_Kovac", *part.text.replace(".", "").split()[3::4]}
        for part in parts
    )
    assert as_texts([short, long]) == [short, *parts]
    assert list(Collections.of(CorpusCache([short, long]), []).texts) == [short, *parts]
    with pytest.raises(InputError, match="the limit is 2,000"):
        as_pair({"triples": [], "text": long.text})
