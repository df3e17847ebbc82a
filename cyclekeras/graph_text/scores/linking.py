"""The mentions that the linker finds, as words."""

from collections.abc import Sequence

from cyclekeras.graph_text.corpus import Text
from cyclekeras.graph_text.preprocessing.bucketing import size_buckets, text_size
from cyclekeras.graph_text.preprocessing.linker import link
from cyclekeras.graph_text.preprocessing.string_ops import StringOps, pad_rows
from cyclekeras.graph_text.preprocessing.tokens import tokenize

Mention = tuple[str, str]
"""An entity, and the words that name it."""


def find_mentions(texts: Sequence[Text]) -> list[list[Mention]]:
    """The mentions that the linker finds in each text, in order."""
    str_ops = StringOps()
    found: list[list[Mention]] = [[] for _ in texts]
    for chunk in size_buckets(texts, text_size):
        tokens = tokenize(str_ops, str_ops.strings([texts[i].text for i in chunk]))
        names, slots = str_ops.unique(pad_rows([texts[i].entities for i in chunk], "", object))
        mentions = link(str_ops, tokens, names, slots)
        for row, position in enumerate(chunk):
            words, number = tokens.words[tokens.index[row]], mentions.starts[row].cumsum()
            for start in mentions.starts[row].nonzero()[0]:
                inside = (number == number[start]) & (mentions.entity[row] >= 0)
                entity = texts[position].entities[mentions.entity[row, start]]
                found[position].append((entity, "".join(words[inside]).strip()))
    return found
