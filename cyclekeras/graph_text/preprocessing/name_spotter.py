"""Marks what looks like a name in raw training texts, before any tagger has learnt to."""

import itertools
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

import numpy as np
import regex

from cyclekeras.graph_text.preprocessing.gazetteer import FIRST, FURTHER, OUTSIDE
from cyclekeras.graph_text.preprocessing.linker import MONTHS
from cyclekeras.graph_text.preprocessing.sentences import OPENER, sentence_starts
from cyclekeras.graph_text.preprocessing.string_ops import Array, StringOps
from cyclekeras.graph_text.preprocessing.tokens import (
    Tokens,
    spell_entities,
    spell_relations,
    tokenize,
)

type Pattern = tuple[str, ...]
"""Words, with one of `_SHAPES` for each proper one."""

type _Span = tuple[Pattern, Pattern]
"""A pattern, and its words in lower case."""

_SHAPES = {"<year>": "[12][0-9]{3}", "<number>": "[0-9].*", "<capitalised>": r"\p{Lu}.*"}
_SHAPE = regex.compile("|".join(f" ?({pattern})" for pattern in _SHAPES.values()))
_CAPITALISED = "<capitalised>"
_ALWAYS_JOINS = regex.compile(
    r"<capitalised>\.?<capitalised>|<\w+>[-–/&'’]<\w+>|<number>,<year>|<number><capitalised>"
)
_MONTH_AND_DAY = regex.compile(rf" (?:{MONTHS.replace(' ', '|')}) [0-9]+(?:st|nd|rd|th)?")
_SAMPLED, _TEXTS_AT_ONCE = 20_000, 256
_LONGEST_GAP = 4
_FEWEST_USES, _BOUND_SHARE, _FUNCTION_WORD_SHARE, _CAPITALISED_SHARE = 3, 0.6, 0.002, 0.3
_INSIDE, _DOUBTFUL = 0.4, 0.1
_OPENER = regex.compile(OPENER)
_SUBJECT = regex.compile(
    rf"(?!{OPENER}\b)( \p{{Lu}}\p{{Ll}}{{2,}}(?: (?!the\b)\p{{Ll}}{{3,}}){{0,2}}?)"
    r" (?:is|are|was|were)\b"
)
_SUBJECT_SHARE = 0.04


class NameSpotter:
    """A name is a run of proper words: capitalised ones and numbers.

    Texts and graphs are about like things. So if the graphs' names have a pattern, such as "de"
    between two proper words or "season" after one, about as often as the texts do, it is part of a
    name there too. So are words that nearly always follow the same proper word.
    """

    def __init__(
        self, texts: Sequence[str], names: Sequence[str], relations: Sequence[str]
    ) -> None:
        str_ops = StringOps()
        spelt = spell_entities(str_ops, str_ops.strings(["", *names[:_SAMPLED]])).tolist()
        self._known = {f" {name.lower()}" for name in spelt}
        in_names, sentences = _sentences(spelt), _sentences(texts[:_SAMPLED])
        labels = _sentences(spell_relations(str_ops, str_ops.strings(relations)).tolist())
        name_words = {word.lower() for name in in_names for word in name}
        self._in_relations = {word for label in labels for word in label}
        self._labels = self._in_relations - name_words
        self._inner = Counter(word for sentence in sentences for word in sentence[1:])
        inner_pairs = (pair for words in sentences for pair in itertools.pairwise(words[1:]))
        self._openings = {pair for pair in inner_pairs if "".join(pair).istitle()}
        self._known |= self._common_subjects(sentences)
        self._frequent = max(_FUNCTION_WORD_SHARE * self._inner.total(), _FEWEST_USES)

        of_names = _distinct_uses(self._spans(in_names, whole=True))
        spans = [*self._spans(sentences, whole=False)]
        of_texts, spellings = _distinct_uses(spans), Counter(words for _, words in spans)
        # Single proper words are the yardstick.
        scale = of_texts[_CAPITALISED,] / max(of_names[_CAPITALISED,], 1)
        self._shares = {p: scale * n / max(of_texts[p], 1) for p, n in of_names.items() if n > 1}
        self._bound = {
            words
            for words, count in spellings.items()
            if count >= max(_FEWEST_USES, _BOUND_SHARE * spellings[words[:1]])
        }

    def tags(self, text: Tokens) -> tuple[Array, Array]:
        """The tags of `preprocessing.gazetteer`, and which of them are in doubt."""
        flat = Tokens(text.words, text.index.ravel())
        parts = [self._tag(words) for words in _split(flat)]
        tags, doubts = (
            np.concatenate(x).reshape(text.index.shape) for x in zip(*parts, strict=True)
        )
        return tags, doubts

    def _common_subjects(self, sentences: Sequence[Sequence[str]]) -> set[str]:
        """Names that have no capital of their own, as in "Gram flour is an ingredient"."""
        texts = ["".join(words) for words in sentences]
        subjects = Counter(match[1].lower() for match in map(_SUBJECT.match, texts) if match)
        taken = self._known | self._in_relations | {f"{word}s" for word in self._in_relations}
        found = set()
        for name, count in subjects.items():
            words = regex.findall(" [^ ]+", name)
            if count > max(1, _SUBJECT_SHARE * self._inner[words[-1]]) and taken.isdisjoint(words):
                found.add(name)
        return found

    def _spans(self, rows: Sequence[Sequence[str]], whole: bool) -> Iterator[_Span]:
        """With `whole`, only those that end in a proper word or with their row."""
        for words in rows:
            shapes = self._shapes(words)
            for start, end in _candidates(shapes):
                if not whole or shapes[end - 1] in _SHAPES or end == len(words):
                    yield tuple(shapes[start:end]), tuple(map(str.lower, words[start:end]))

    def _shapes(self, words: Sequence[str]) -> list[str]:
        shapes = []
        for place, word in enumerate(words):
            lower, shape = word.lower(), _SHAPE.fullmatch(word)
            capitals = self._inner[word[:1] + word[1:].title()]
            opens = place == 0 and tuple(words[:2]) not in self._openings
            common = self._inner[lower] > 2 * self._inner[word] or _OPENER.fullmatch(word)
            if lower in self._labels or (opens and common):
                shapes.append(word)
            elif shape:
                shapes.append([*_SHAPES][shape.lastindex - 1])
            else:
                least = max(_FEWEST_USES, _CAPITALISED_SHARE * (capitals + self._inner[word]))
                shapes.append(_CAPITALISED if word[1:].isalpha() and capitals >= least else word)
        return shapes

    def _tag(self, words: Sequence[str]) -> tuple[Array, Array]:
        shapes, lower = self._shapes(words), [word.lower() for word in words]
        tags = np.array([FIRST if shape in _SHAPES else OUTSIDE for shape in shapes])
        doubts = np.zeros(len(words), bool)
        for start, length in itertools.product(range(len(words)), (1, 2, 3)):
            span = lower[start : start + length]
            minus = span[0] == " -" and length == 2 and span[-1][:1].isdigit()
            if all(span) and (minus or "".join(span) in self._known):
                tags[start] = tags[start] or FIRST
                tags[start + 1 : start + length] = FURTHER
        for start, end in _candidates(shapes):
            pattern = tuple(shapes[start:end])
            share = max(self._shares.get(x, 0.0) for x in _patterns(pattern, lower[start:end]))
            if pattern[0] == _CAPITALISED and tuple(lower[start:end]) in self._bound:
                share += all(x in _SHAPES or self._is_content(x) for x in pattern)
            dated = _MONTH_AND_DAY.fullmatch("".join(words[start:end]))
            if share >= _INSIDE or dated or _ALWAYS_JOINS.fullmatch("".join(pattern)):
                tags[start] = tags[start] or FIRST
                tags[start + 1 : end] = FURTHER
            elif share >= _DOUBTFUL:
                doubts[start + (pattern[0] in _SHAPES) : end] = True
        return tags, doubts

    def _is_content(self, word: str) -> bool:
        rare = self._inner[word] < self._frequent and word not in self._in_relations
        return rare and word.strip().isalpha()


def _candidates(shapes: Sequence[str]) -> Iterator[tuple[int, int]]:
    """Each proper word with what follows it, up to the next; and a first word before one."""
    if len(shapes) > 1 and shapes[0] not in _SHAPES and shapes[1] in _SHAPES:
        yield 0, 2
    for start in (place for place, shape in enumerate(shapes) if shape in _SHAPES):
        yield start, start + 1
        for last in range(start + 1, min(start + _LONGEST_GAP + 2, len(shapes))):
            yield start, last + 1
            if shapes[last] in _SHAPES:
                break


def _patterns(pattern: Pattern, words: Sequence[str]) -> set[Pattern]:
    """A span by its shapes and, after a comma, with its last word as it is: ", Texas"."""
    return {pattern, (*pattern[:-1], words[-1]) if pattern[1:-1] == (",",) else pattern}


def _distinct_uses(spans: Iterable[_Span]) -> Counter[Pattern]:
    """How many spellings each pattern has. A name counts once, however often it is mentioned."""
    return Counter(pattern for span in set(spans) for pattern in _patterns(*span))


def _sentences(texts: Sequence[str]) -> list[list[str]]:
    str_ops, found = StringOps(), []
    for part in itertools.batched(texts, _TEXTS_AT_ONCE):
        tokens = tokenize(str_ops, str_ops.strings(part))
        sentences = _split(Tokens(tokens.words, tokens.index.ravel()))
        found += [[*filter(None, words)] for words in sentences if words[0]]
    return found


def _split(text: Tokens) -> list[list[str]]:
    """The sentences of a vector of words, in which "" ends a text."""
    words = text.words[text.index].tolist()
    bounds = [*np.flatnonzero(sentence_starts(StringOps(), text)), len(words)]
    return [words[start:end] for start, end in itertools.pairwise(bounds)]
