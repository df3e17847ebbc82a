"""BERT's tokenizer: clean, split at punctuation, then take the longest token (Wu et al. 2016)."""

import functools
import string
import unicodedata
from collections.abc import Mapping
from typing import Any

from cyclekeras.graph_text.preprocessing.string_ops import Array, StringOps, Strings
from cyclekeras.graph_text.pretrained.lattice import CUT, Matcher, split_letters
from cyclekeras.graph_text.pretrained.subword_tokenizer import SubwordTokenizer

_CHINESE = (
    "\u3400-\u4dbf\u4e00-\u9fff\uf900-\ufaff\U00020000-\U0002a6df"
    "\U0002a700-\U0002b81f\U0002b920-\U0002ceaf\U0002f800-\U0002fa1f"
)


class WordPieceTokenizer(SubwordTokenizer):
    """Reads `tokens`, `unknown_id`, `lowercase`, `strip_accents` and `split_chinese`."""

    def __init__(self, description: Mapping[str, Any], str_ops: StringOps) -> None:
        super().__init__(description, str_ops)
        forms = _normal_forms(description["lowercase"], description["strip_accents"])
        self._rule = str_ops.table({letter: rule for rule, letter in enumerate(forms, 1)})
        self._forms = str_ops.strings(["", *forms.values()])
        # As in SentencePiece, a space marks a token that starts a word.
        spellings = [_spelling(token, forms) for token in description["tokens"]]
        self._tokens = Matcher(str_ops, spellings, 0)

    def _look_up(self, words: Strings) -> Array:
        str_ops = self.str_ops
        if self.description["lowercase"]:
            # BERT lowers letter by letter, so it knows no final sigma.
            words = str_ops.lower(str_ops.rewrite(words, [("Σ", "σ")]))
        return self._tokens.look_up(str_ops.rewrite(words, [("^([^ ])", r" \1")]))

    def _pre_tokenize(self, words: Strings) -> Strings:
        str_ops = self.str_ops
        letters = split_letters(str_ops, words)
        rule = self._rule(letters)
        words = str_ops.join(str_ops.where(rule > 0, str_ops.take(self._forms, rule), letters))
        chinese = [(f"([{_CHINESE}])", r" \1 ")] * self.description["split_chinese"]
        return str_ops.rewrite(words, [(r"\p{Co}", ""), *chinese, (" *([^ ]+) *", rf" \1{CUT}")])

    def _segment(self, chunks: Strings) -> Array:
        str_ops, ops = self.str_ops, self.str_ops.ops
        ids, starts = self._tokens.greedy(
            split_letters(str_ops, str_ops.rewrite(chunks, [("^ +$", "")]))
        )
        unknown = self.description["unknown_id"] * str_ops.cast(
            ops.arange(ops.shape(ids)[1]) == 0, "int32"
        )
        stuck = ops.any(starts & (ids == 0), axis=1, keepdims=True)
        return ops.where(stuck, unknown, ops.where(starts, ids, 0))


def _spelling(token: str, forms: Mapping[str, str]) -> str:
    """Empty for a token such as [CLS], which no chunk can hold."""
    letters = token.removeprefix("##")
    if "".join(forms.get(letter, letter) for letter in letters).strip() != letters:
        return ""
    return f" {token}" if letters == token else letters


@functools.cache
def _normal_forms(lowercase: bool, strip_accents: bool) -> dict[str, str]:
    """What becomes of each letter that changes. Punctuation gets spaces around it."""
    forms = {}
    # The other planes hold only ideographs and private letters.
    for letter in map(
        chr, [*range(1, 0x20000), *range(0x2F800, 0x2FA20), *range(0xE0000, 0xE01F0)]
    ):
        kind, form = unicodedata.category(letter), letter
        if strip_accents:
            parts = unicodedata.normalize("NFD", letter)
            form = "".join(part for part in parts if unicodedata.category(part) != "Mn")
        if kind[0] == "Z" or letter in "\t\n\r":
            form = " "
        elif kind in ("Cc", "Cf") or letter == "\ufffd":
            form = ""
        elif form and (form in string.punctuation or unicodedata.category(form[0])[0] == "P"):
            form = f" {form} "
        if (form := form.lower() if lowercase else form) != letter:
            forms[letter] = form
    return forms
