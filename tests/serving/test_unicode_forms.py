import unicodedata

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

tf = pytest.importorskip("tensorflow")
from cyclekeras.serving.unicode_forms import compose  # noqa: E402

served = tf.function(compose, input_signature=[tf.TensorSpec([None], tf.string)])
# Bases, marks of several classes, Hangul, and letters that Unicode never composes.
TRICKY = "aeoêệαᾷиか\u0301\u0302\u0323\u031b\u0345\u0306\u3099"
TRICKY += "\u1100\u1161\u11a8가\u0958\u093c\u212b\u0bc6\u0bbe \0"


def check(texts):
    composed = [text.decode() for text in served(tf.constant(texts, tf.string)).numpy()]
    assert composed == [unicodedata.normalize("NFC", text) for text in texts]


def test_every_character_that_has_two_forms():
    characters = [c for c in map(chr, range(0x30000)) if not unicodedata.is_normalized("NFD", c)]
    check(characters + [unicodedata.normalize("NFD", character) for character in characters])


@settings(max_examples=300)
@given(st.lists(st.text(TRICKY, max_size=8) | st.text(max_size=4), max_size=4))
def test_any_mixture_of_bases_and_marks(texts):
    check(texts)
