"""The subword tokens that T5 may write: those that the training texts use."""

import itertools
from collections.abc import Iterable
from typing import Any

from cyclekeras.errors import InputError
from cyclekeras.graph_text.corpus import as_text
from cyclekeras.graph_text.preprocessing.bucketing import size_buckets
from cyclekeras.graph_text.preprocessing.build_vocabulary import count_text_words
from cyclekeras.graph_text.preprocessing.string_ops import StringOps
from cyclekeras.graph_text.t5.tokenizer import UNKNOWN, SubwordVocabulary, UnigramTokenizer

_MOST_UNKNOWN_WORDS = 0.05
_TEXTS_PER_PART = 10_000


def subwords_of(subwords: SubwordVocabulary, texts: Iterable[Any]) -> list[int]:
    """The ids of the subword tokens that the texts use, also where a mention's edge parts them."""
    str_ops = StringOps()
    tokenizer, used, unknown, total = UnigramTokenizer(subwords, str_ops), set(), 0, 0
    for part in itertools.batched(map(as_text, texts), _TEXTS_PER_PART):
        counts = count_text_words(part)
        words = str_ops.strings([*{*counts, *(f" {w}" for t in part for w in t.text.split())}])
        total += counts.total()
        for rows in size_buckets(words.tolist(), len):
            ids = tokenizer.encode(words[rows, None])
            used |= set(ids.ravel().tolist())
            # Names are copied, so only the other words have to be spelt.
            lost = words[rows][(ids == UNKNOWN).any(axis=1)]
            unknown += sum(counts[word] for word in lost if word == word.lower())
    if (share := unknown / total) > _MOST_UNKNOWN_WORDS:
        raise InputError(
            f"this T5 cannot spell {share:.0%} of the texts' words; use the LSTM, an mT5, or a T5 "
            "of their language"
        )
    return sorted(used)
