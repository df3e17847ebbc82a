"""Finds the entities of texts that come without a list: known names, and spans a tagger marks."""

import itertools
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from cyclekeras.graph_text.corpus import MAX_ENTITIES
from cyclekeras.graph_text.preprocessing.linker import DATE, HEAD
from cyclekeras.graph_text.preprocessing.sentences import OPENER, sentence_starts
from cyclekeras.graph_text.preprocessing.string_ops import Array, Rules, StringOps, Strings
from cyclekeras.graph_text.preprocessing.tokens import (
    ARTICLE,
    CAPITALISED,
    Tokens,
    fits,
    keys,
    spell_entities,
    tokenize,
)
from cyclekeras.graph_text.preprocessing.vectors import (
    first_of_each,
    following,
    group_max,
    latest,
    numbers,
    previous,
    running_sum,
    visited,
)

OUTSIDE, FIRST, FURTHER = range(TAGS := 3)
"""A tagger's answers for a word: in no name, the first word of one, a later word."""

UNSURE = -1
"""A word whose tag is not known, and that training leaves out."""

_PUNCTUATION = r" ?[^\p{L}\p{N}\p{Sc}+# ]"
_LOOSE_END = r" ?[,;:.\p{Pd}\p{Ps}]"
_DAY_FIRST = r"^([0-9]{2}) (\p{L}+) ([0-9]{4})$"
_DATES: list[Rules] = [
    DATE,
    [*DATE, (_DAY_FIRST, r"\2 \1 \3")],
    [*DATE, (_DAY_FIRST, r"\1 of \2 \3")],
]
_WITHOUT_ARTICLE: Rules = [(r"^(?:The|A) (.+ .+)$", r"\1")]
_BRACKETED = r"[^,(]+\(.*\)"
# As in "Salem, Oregon". More commas, or words in lower case, make a list or an address.
_WITH_COMMA = r"[^,(]+,(?: [\p{Lu}\p{Lo}][^ ,]*)+"
_NAMES_AT_ONCE = 2000
_PREFIX = -1


class Spans(NamedTuple):
    """Mentions in a vector of words, in order: each one's words [start, end), and its entity."""

    start: Array
    end: Array
    name: Strings


class Gazetteer:
    """Matches whole names, ignoring case, accents and punctuation. The longest match wins.

    A date also matches in words. A name also matches without its qualifier, as in "Tide (band)" and
    "Salem, Oregon", unless another name has the same head or the text gives another qualifier.
    Of names that are spelt alike, the first is used.
    """

    def __init__(self, str_ops: StringOps, names: Sequence[str]) -> None:
        self.str_ops = str_ops
        host = StringOps()
        spelt = spell_entities(host, host.strings(["", *names]))
        aliases = _aliases(spelt)
        entities = np.array([0, *(entity for entity, _ in aliases.values())])
        self._names = str_ops.strings(host.strings(["", *names])[entities].tolist())
        self._lacks_qualifier = np.array([False, *(lacks for _, lacks in aliases.values())])
        self._has_stop = host.matches(spelt, r".*[.!?。！？].*")[entities]
        prefixes = (
            prefix
            for phrase in aliases
            for prefix in itertools.accumulate(f"{word} " for word in phrase.split(" ")[:-2])
        )
        # TensorFlow makes no table without an entry, and no phrase is "".
        entries = dict.fromkeys(["", *prefixes], _PREFIX)
        self._look_up = str_ops.table(entries | {phrase: i for i, phrase in enumerate(aliases, 1)})

    def find(self, text: Tokens, tags: Array | None = None) -> Strings:
        """The first `MAX_ENTITIES` entities of each of a batch of texts, padded with ""."""
        str_ops, ops = self.str_ops, self.str_ops.ops
        rows, length = ops.shape(text.index)[0], ops.shape(text.index)[1]
        flat = Tokens(text.words, ops.reshape(text.index, [-1]))
        tags = None if tags is None else ops.reshape(tags, [-1])
        spans = self.search(flat, sentence_starts(str_ops, flat), tags)
        firsts = first_of_each(str_ops, spans.start // length, spans.name)
        bounds = str_ops.count_up_to(
            str_ops.take(spans.start, firsts), ops.arange(rows + 1) * length - 1
        )
        width = ops.clip(ops.max(bounds[1:] - bounds[:-1]), 1, MAX_ENTITIES)
        place = bounds[:-1, None] + ops.arange(width)
        names = str_ops.concatenate([str_ops.strings([""]), str_ops.take(spans.name, firsts)])
        return str_ops.take(names, ops.where(place < bounds[1:, None], place + 1, 0))

    def search(
        self, text: Tokens, sentences: Array, tags: Array | None = None, taken: Array | None = None
    ) -> Spans:
        """The mentions in a vector of words, in which "" ends a text.

        Args:
            sentences: Which words start a sentence.
            tags: A tagger's answers. A span is a name as written, unless it is a known name, or
                known names with punctuation between them.
            taken: Words to leave out.
        """
        str_ops, ops = self.str_ops, self.str_ops.ops
        position, counts = numbers(str_ops, text.index), _counts(str_ops, text)
        alias, end = self._match(text, counts, sentences)
        known = position < str_ops.take(end, latest(str_ops, alias > 0))
        starts, inside = alias > 0, known
        written = ops.zeros_like(known)
        if tags is not None:
            first, tagged = _whole_names(str_ops, text, tags, sentences, known)
            # A known name of one word that the tagger passes over is probably a common word.
            kept = group_max(str_ops, known & (tagged | ~starts), running_sum(str_ops, starts)) > 0
            first &= starts | ~known
            tagged |= known & kept
            first = tagged & (first | ~previous(ops, tagged) | (starts & (tags == OUTSIDE)))
            span = ops.where(tagged, running_sum(str_ops, first), 0)
            more = counts & ~known & ~(first & fits(str_ops, text, ARTICLE))
            more |= starts & ~first & previous(ops, known)
            written = tagged & (group_max(str_ops, more, span) > 0)
            inside = written | (known & kept)
            starts = ops.where(written, first, starts & inside)

        count = ops.shape(start := str_ops.positions(starts))[0]
        mention = ops.where(inside, running_sum(str_ops, starts), 0)
        end = str_ops.segment_max(position + 1, mention, count + 1)[1:]
        words = str_ops.where(written, str_ops.take(text.words, text.index), "")
        as_written = str_ops.rewrite(str_ops.segment_join(words, mention, count + 1), [("^ ", "")])
        names = str_ops.where(
            str_ops.take(written, start),
            as_written[1:],
            str_ops.take(self._names, str_ops.take(alias, start)),
        )
        if taken is None:
            return Spans(start, end, names)
        free = str_ops.positions(str_ops.segment_max(taken, mention, count + 1)[1:] == 0)
        return Spans(*(str_ops.take(part, free) for part in (start, end, names)))

    def _match(self, text: Tokens, counts: Array, sentences: Array) -> tuple[Array, Array]:
        """At the first word of each known name, its alias and its end. Elsewhere 0."""
        str_ops, ops = self.str_ops, self.str_ops.ops
        places = str_ops.positions(counts | fits(str_ops, text, ""))
        words = str_ops.take(keys(str_ops, text.words) + " ", str_ops.take(text.index, places))
        number, count = numbers(str_ops, places), ops.shape(places)[0]
        sentence = str_ops.take(running_sum(str_ops, sentences), places)
        then_name = fits(str_ops, text, r",| ?\(") & following(
            ops, fits(str_ops, text, CAPITALISED)
        )
        qualified = str_ops.take(following(ops, then_name), places)
        goes_on = str_ops.take(following(ops, fits(str_ops, text, "[+#]")), places)

        def lengthen(state: tuple[Array, ...]) -> tuple[Array, ...]:
            first, phrase, length, alias, end = state
            # A text's closing "" is in no name, so no phrase runs past it.
            last = first + length
            phrase = phrase + str_ops.take(words, last)
            found = self._look_up(phrase)
            name = ops.maximum(found, 0)
            wrong = str_ops.take(self._lacks_qualifier, name) & str_ops.take(qualified, last)
            two_sentences = str_ops.take(sentence, first) != str_ops.take(sentence, last)
            wrong |= str_ops.take(goes_on, last) | (
                two_sentences & ~str_ops.take(self._has_stop, name)
            )
            name = str_ops.segment_max(ops.where(wrong, 0, name), first, count)
            alias, end = ops.where(name > 0, name, alias), ops.where(name > 0, number + length, end)
            alive = str_ops.positions(found != 0)
            return str_ops.take(first, alive), str_ops.take(phrase, alive), length + 1, alias, end

        blank = str_ops.where(number < 0, words, "")
        start = number, blank, str_ops.cast(0, "int32"), 0 * number, number
        *_, alias, last = str_ops.loop(lambda state: ops.shape(state[0])[0] > 0, lengthen, start)
        chosen = visited(str_ops, last + 1)
        alias, end = (
            str_ops.take(alias, chosen),
            str_ops.take(places, str_ops.take(last, chosen)) + 1,
        )
        at, size = str_ops.take(places, chosen), ops.shape(text.index)[0]
        end = ops.where(alias > 0, end, 0)
        return str_ops.segment_max(alias, at, size), str_ops.segment_max(end, at, size)


def _counts(str_ops: StringOps, text: Tokens) -> Array:
    """The words that tell names apart: no punctuation, but the marks of C++, $5 and -6."""
    minus = fits(str_ops, text, " [-−]") & following(str_ops.ops, fits(str_ops, text, "[0-9].*"))
    return minus | ~fits(str_ops, text, f"{_PUNCTUATION}|")


def _whole_names(
    str_ops: StringOps, text: Tokens, tags: Array, sentences: Array, known: Array
) -> tuple[Array, Array]:
    """The first words of tagged spans, and all their words, with a tagger's slips put right."""
    ops = str_ops.ops
    tagged = (tags != OUTSIDE) & ~fits(str_ops, text, "")
    first = tagged & ((tags == FIRST) | sentences | ~previous(ops, tagged))
    # A new name does not end among capitalised words, and an article alone is none.
    capitalised = fits(str_ops, text, CAPITALISED)
    article = previous(ops, first & fits(str_ops, text, ARTICLE))
    runs_on = article | ((first | ~tagged) & ~known & previous(ops, capitalised & ~known))
    runs_on &= capitalised & ~sentences
    runs_on &= str_ops.take(tagged, latest(str_ops, ~runs_on))
    first, tagged = first & ~runs_on, tagged | runs_on
    # Nor is it "There", begin with a common noun, or end in a comma or a short word such as "in".
    loose = fits(str_ops, text, _LOOSE_END)
    loose |= fits(str_ops, text, r" \p{Ll}{1,3}") & previous(ops, capitalised) & ~known
    loose &= following(ops, first | ~tagged)
    loose |= first & fits(str_ops, text, f"{OPENER}| I") & following(ops, first | ~tagged) & ~known
    loose |= (
        first & fits(str_ops, text, r" \p{Ll}{4,}") & following(ops, capitalised & ~first & tagged)
    )
    return first & ~loose, tagged & ~loose


def _aliases(spelt: Strings) -> dict[str, tuple[int, bool]]:
    """For each phrase, its entity, and whether it leaves out a qualifier after a comma."""
    host = StringOps()
    aliases: dict[str, tuple[int, bool]] = {}

    def add(entities: Array, phrases: Sequence[str], lacks_qualifier: Array) -> None:
        for entity, phrase in zip(entities.tolist(), phrases, strict=True):
            if phrase.strip():
                aliases.setdefault(phrase, (entity, bool(lacks_qualifier[entity])))

    def rewritten(entities: Array, rules: Rules) -> tuple[Array, list[str]]:
        forms = host.rewrite(spelt[entities], rules)
        changed = forms != spelt[entities]
        return entities[changed], [*_phrases(forms[changed])]

    no, with_comma = np.zeros(len(spelt), bool), host.matches(spelt, _WITH_COMMA)
    add(np.arange(len(spelt)), [*_phrases(spelt)], no)
    distinct = np.array([entity for entity, _ in aliases.values()], int)
    for rules in _DATES:
        add(*rewritten(distinct[host.matches(spelt[distinct], "[0-9].*")], rules), no)
    add(*rewritten(distinct, [(" & ", " and ")]), no)
    qualified = with_comma | host.matches(spelt, _BRACKETED)
    entities, heads = rewritten(distinct[qualified[distinct]], HEAD)
    sharing = Counter(heads)
    add(entities, [head if sharing[head] == 1 else "" for head in heads], with_comma)
    add(*rewritten(distinct, _WITHOUT_ARTICLE), no)
    return aliases


def _phrases(names: Strings) -> Iterator[str]:
    """The keys of each name's words, each followed by a space."""
    host = StringOps()
    for start in range(0, len(names), _NAMES_AT_ONCE):
        tokens = tokenize(host, names[start : start + _NAMES_AT_ONCE])
        words = host.take(keys(host, tokens.words), tokens.index)
        yield from host.join(host.where(_counts(host, tokens) & (words != ""), words + " ", ""))
