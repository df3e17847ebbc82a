"""The tokens that a word's letters could spell, and paths through them, in `StringOps`."""

from collections.abc import Callable, Sequence

from cyclekeras.graph_text.preprocessing.string_ops import Array, StringOps, Strings

CUT = "\x1f"
"""Marks where to split. No word holds it, since it is a control character."""


def split_letters(str_ops: StringOps, words: Strings) -> Strings:
    """A row of letters for each word of a vector, with at least one "" at its end."""
    return str_ops.split(str_ops.rewrite(words, [("(.)", rf"\1{CUT}")]), CUT)


class Matcher:
    """Finds keys, numbered from `first` on, in rows of letters. The key "" is never found."""

    def __init__(self, str_ops: StringOps, keys: Sequence[str], first: int) -> None:
        self._str_ops, self._longest = str_ops, max(map(len, keys))
        numbers = {key: number for number, key in enumerate(keys, first) if key}
        self.look_up: Callable[[Strings], Array] = str_ops.table(numbers)

    def lattice(self, letters: Strings) -> Array:
        """By (row, start, length - 1), the number of the key there, or 0."""
        str_ops, ops = self._str_ops, self._str_ops.ops
        stretch, found = letters, [self.look_up(letters)]
        for _ in range(1, self._longest):
            letters = str_ops.concatenate([letters[:, 1:], letters[:, -1:]], axis=1)
            stretch = stretch + letters
            found.append(ops.where(letters != "", self.look_up(stretch), 0))
        return ops.stack(found, axis=-1)

    def greedy(self, letters: Strings) -> tuple[Array, Array]:
        """Take the longest key, or else one letter, from left to right.

        Returns the number of the longest key at each letter, or 0, and which letters start a match.
        """
        ops, found = self._str_ops.ops, self.lattice(letters)
        lengths = ops.max(ops.where(found > 0, ops.arange(self._longest) + 1, 1), axis=-1)
        numbers = ops.take_along_axis(found, lengths[..., None] - 1, axis=-1)[..., 0]
        starts = follow(self._str_ops, ops.where(letters != "", lengths, 0), 0 * lengths[:, :1])
        return numbers, starts & (letters != "")


def follow(str_ops: StringOps, steps: Array, start: Array) -> Array:
    """The places of each row that are visited from `start`, going by `steps` until one is 0."""
    ops = str_ops.ops
    places = ops.arange(ops.shape(steps)[1])

    def step_at(place: Array) -> Array:
        return ops.take_along_axis(steps, place, axis=1)

    def advance(state: tuple[Array, Array]) -> tuple[Array, Array]:
        visited, place = state
        return visited | (places == place), place + step_at(place)

    nowhere = ops.zeros_like(steps, "bool")
    return str_ops.loop(lambda state: ops.any(step_at(state[1]) != 0), advance, (nowhere, start))[0]
