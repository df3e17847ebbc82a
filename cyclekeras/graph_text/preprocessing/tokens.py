"""Cuts strings into words, and spells the names of entities and relations."""

import string
import unicodedata
from typing import NamedTuple

from cyclekeras.graph_text.preprocessing.string_ops import Array, Rules, StringOps, Strings

UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}ー\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}"
"""Scripts without spaces between words. Each of their letters counts as a word."""

CAPITALISED = r" ?\p{Lu}.*"
ARTICLE = r" ?(?:[Tt]he|An?)"

_SPACE = r"\p{Z}\p{Cc}"
_CUT = "\x1f"
_WORD = "|".join(
    [
        r"(?:\p{Lu}\.){2,}",
        r"[0-9]+(?:st|nd|rd|th)",
        r"[0-9]+(?:[.,][0-9]+)*",
        rf"[{UNSPACED}]\p{{M}}*",
        rf"(?:[^\P{{L}}{UNSPACED}]|\p{{M}})+",
        f"[^{_SPACE}]",
    ]
)
_SPACING: Rules = [(f"[{_SPACE}]+", " "), (r"^ | $", "")]
_ENTITY: Rules = [(r'^"(.+)"$', r"\1"), (r"([^_])_+", r"\1 "), *_SPACING]
_RELATION: Rules = [
    (r"(\p{Ll})([\p{Lu}0-9])", r"\1 \2"),
    (r"(\p{Lu})(\p{Lu}\p{Ll})", r"\1 \2"),
    *_ENTITY,
]


def _accented(letter: str) -> str:
    latin = map(chr, [*range(0xC0, 0x250), *range(0x1E00, 0x1F00)])
    composed = "".join(c for c in latin if unicodedata.normalize("NFD", c)[0] == letter)
    return composed + {"d": "đð", "i": "ı", "l": "ł", "o": "ø"}.get(letter, "")


_KEY: Rules = [
    # Accents, and the optional points of Hebrew and Arabic. In other scripts, marks are vowels.
    ("^ |[\u0300-\u036f\u0591-\u05bd\u064b-\u065f]", ""),
    *[(f"[{forms}]", letter) for letter in string.ascii_lowercase if (forms := _accented(letter))],
    (r"\p{Pd}|−", "-"),
    (r"[’‘`]", "'"),
    (r"(\p{L})\.", r"\1"),
    (r"([0-9])(?:st|nd|rd|th)$", r"\1"),
    (r",([0-9]{3})", r"\1"),
    (r"\.0+$", ""),
    (r"^0+([0-9])", r"\1"),
]


class Tokens(NamedTuple):
    """Words as an index into the distinct ones, so that string work is done once a word.

    A word keeps its case and the space before it: joined, the words are the text again.
    """

    words: Strings
    index: Array


def tokenize(str_ops: StringOps, texts: Strings) -> Tokens:
    """The words of a vector of texts. Each row ends in at least one ""."""
    rules = [*_SPACING, (r"^(.)", r" \1"), (f"( ?(?:{_WORD}))", rf"\1{_CUT}"), (f"{_CUT}$", "")]
    return Tokens(*str_ops.unique(str_ops.split(str_ops.rewrite(texts, rules), _CUT)))


def split_words(str_ops: StringOps, texts: Strings) -> tuple[Strings, Array]:
    """The words of a vector of texts end to end, and the text of each. No character is lost.

    A word has all the space before it, and each text ends in a piece that is only space, or "".
    """
    cut = str_ops.rewrite(texts, [(_CUT, " "), (f"({_WORD})", rf"\1{_CUT}")])
    return str_ops.split_flat(cut, _CUT)


def without_space(str_ops: StringOps, words: Strings) -> Strings:
    """Words without the space before them."""
    return str_ops.rewrite(words, [(f"^[{_SPACE}]+", "")])


def fits(str_ops: StringOps, text: Tokens, pattern: str) -> Array:
    """Whether the pattern matches each word of the texts."""
    return str_ops.take(str_ops.matches(text.words, pattern), text.index)


def keys(str_ops: StringOps, words: Strings) -> Strings:
    """Words without what varies in spelling: case, accents, and the formatting of numbers."""
    return str_ops.rewrite(str_ops.lower(words), _KEY)


def spell_entities(str_ops: StringOps, names: Strings) -> Strings:
    """`New_York` and `"New York"` are written New York."""
    return str_ops.rewrite(names, _ENTITY)


def spell_relations(str_ops: StringOps, names: Strings) -> Strings:
    """`birthPlace` and `birth_place` are written birth place."""
    return str_ops.lower(str_ops.rewrite(names, _RELATION))
