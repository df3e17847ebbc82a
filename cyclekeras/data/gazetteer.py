"""Finds known names in texts that come without a list of entities."""

from collections.abc import Sequence

from cyclekeras.data.kit import Array, Kit, compact, trim
from cyclekeras.data.tokens import Tokens, keys, spell_entities, tokenize

_PUNCTUATION = r"[^\p{L}\p{N}]?"


class Gazetteer:
    """Matches whole names, ignoring case, accents and punctuation. The longest match wins.

    Of names that are spelt alike, the first is used.
    """

    def __init__(self, kit: Kit, names: Sequence[str]) -> None:
        self.kit = kit
        self.names = kit.strings(["", *names])
        host = Kit()
        tokens = tokenize(host, spell_entities(host, host.strings(["", *names])))
        words = keys(host, tokens.words)
        words = host.where(host.matches(words, _PUNCTUATION), "", words + " ")[tokens.index]
        self._most_words = max(1, int((words != "").sum(axis=1).max()))
        phrases = list(enumerate(host.join(words)))
        self._look_up = kit.table({phrase: number for number, phrase in reversed(phrases)})

    def find(self, text: Tokens) -> Array:
        """For each text, the names in it as an index into `names`, padded with 0."""
        kit, ops = self.kit, self.kit.ops
        words = keys(kit, text.words)
        real = ops.take(~kit.matches(words, _PUNCTUATION), text.index)
        index = compact(ops, text.index + 1, real)
        words = kit.concatenate([kit.strings([" "]), words + " "])
        position = kit.cast(ops.arange(ops.shape(index)[1]), "int32")

        found, end, phrase = ops.zeros_like(index), ops.zeros_like(index), kit.take(words, index)
        for length in range(1, self._most_words + 1):
            name = self._look_up(phrase)
            found, end = (
                ops.where(name > 0, name, found),
                ops.where(name > 0, position + length, end),
            )
            index = ops.pad(index[:, 1:], [[0, 0], [0, 1]])
            phrase = phrase + kit.take(words, index)

        earlier = position[:, None] > position
        covered = ops.any(earlier & (end[:, None, :] >= end[:, :, None]), axis=-1)
        found = ops.where(covered, 0, found)
        repeated = ops.any(earlier & (found[:, None, :] == found[:, :, None]), axis=-1)
        return trim(ops, compact(ops, found, (found > 0) & ~repeated))
