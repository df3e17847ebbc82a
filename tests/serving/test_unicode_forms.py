import itertools
import sys
import unicodedata

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

tf = pytest.importorskip("tensorflow")
from cyclekeras.serving.unicode_forms import compose  # noqa: E402

served = tf.function(compose, input_signature=[tf.TensorSpec([None], tf.string)], autograph=False)
# Bases, marks of several classes, Hangul, and letters that Unicode never composes.
TRICKY = "aeoêệαᾷиか\u0301\u0302\u0323\u031b\u0345\u0306\u3099"
TRICKY += "\u1100\u1161\u11a8가\u0958\u093c\u212b\u0bc6\u0bbe \0"
CHARACTERS = [chr(code) for code in range(sys.maxunicode + 1) if not 0xD800 <= code <= 0xDFFF]
COMPOSITES = [c for c in CHARACTERS if not unicodedata.is_normalized("NFD", c)]


def check(texts):
    composed = [text.decode() for text in served(tf.constant(texts, tf.string)).numpy()]
    assert composed == [unicodedata.normalize("NFC", text) for text in texts]


def test_every_character_that_has_two_forms():
    check(COMPOSITES + [unicodedata.normalize("NFD", character) for character in COMPOSITES])


def test_every_code_point():
    check(["".join(block) for block in itertools.batched(CHARACTERS, 1000, strict=False)])


def test_every_short_sequence_where_a_base_joins_on_both_sides():
    """Kirat Rai, Tulu-Tigalari and Gurung Khema have such vowel signs."""
    forms = [unicodedata.normalize("NFD", character) for character in COMPOSITES]
    bases = {form[0] for form in forms if not unicodedata.combining(form[0])}
    middles = bases & {later for form in forms for later in form[1:]}
    assert middles or unicodedata.unidata_version < "16"
    for middle in middles:
        related = [(c, form) for c, form in zip(COMPOSITES, forms, strict=True) if middle in form]
        parts = sorted({part for _, form in related for part in form} | {"\u0301"})
        letters = parts + [composite for composite, _ in related]
        rows = [*itertools.product(parts, repeat=5), *itertools.product(letters, repeat=3)]
        check(["".join(row) for row in rows] + [middle * 101])


@settings(max_examples=300)
@given(st.lists(st.text(TRICKY, max_size=8) | st.text(max_size=4), max_size=4))
def test_any_mixture_of_bases_and_marks(texts):
    check(texts)
