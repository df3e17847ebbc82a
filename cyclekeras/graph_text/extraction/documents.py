"""Lists of `Text`s of any length: as vectors for extraction, and as passages for training."""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from cyclekeras.graph_text.corpus import MAX_ENTITIES, MAX_TEXT_CHARACTERS, Text
from cyclekeras.graph_text.extraction.mentions import Listed, link_listed
from cyclekeras.graph_text.extraction.passages import plain_passages
from cyclekeras.graph_text.extraction.words import words_of
from cyclekeras.graph_text.preprocessing.string_ops import StringOps, Strings


def as_vectors(texts: Sequence[Text]) -> tuple[Strings, Listed]:
    """The texts' strings, and their entities."""
    str_ops = StringOps()
    names = str_ops.strings([name for text in texts for name in text.entities])
    owners = np.repeat(np.arange(len(texts)), [len(text.entities) for text in texts])
    return str_ops.strings([text.text for text in texts]), Listed(names, owners)


def passages(texts: Iterable[Text]) -> Iterator[Text]:
    """Each text in passages that do not overlap, with the listed entities that each mentions.

    A passage that mentions none of them lists the first, or it would be searched for other names.
    """
    str_ops = StringOps()
    for text in texts:
        strings, listed = as_vectors([text])
        words = words_of(str_ops, strings)
        found = plain_passages(str_ops, words)
        spans = link_listed(str_ops, words, found, listed)
        first, end = found.start[:, 0], (found.start + found.length)[:, 0]
        mentions = np.split(spans.name, np.searchsorted(spans.start, first[1:]))
        for start, stop, names in zip(
            words.start[first], words.end[end - 1], mentions, strict=True
        ):
            if wording := text.text[start:stop].strip():
                yield Text(wording, tuple(dict.fromkeys(names)) or text.entities[:1])


def is_large(text: Text) -> bool:
    """Whether a text is too much to learn from in one piece."""
    return len(text.text) > MAX_TEXT_CHARACTERS or len(text.entities) > MAX_ENTITIES


def for_training(texts: Iterable[Text]) -> Iterator[Text]:
    """The texts, with the large ones as `passages`."""
    for text in texts:
        yield from passages([text]) if is_large(text) else [text]
