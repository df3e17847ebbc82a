"""T5's word pieces, and the cutting of words into them.

The `sentencepiece` package gives the same cuts, but has no op that a stock model server runs.
"""

import dataclasses
from collections.abc import Sequence

from cyclekeras.graph_text.preprocessing.string_ops import Array, StringOps, Strings, compact, trim

UNKNOWN_PIECE = 2
FIRST_PIECE = 3
"""Ids below this are padding, the end of a text and the unknown piece."""

_CUT = "\x1f"
_UNKNOWN_EXTRA_COST = 10.0
# Costs are integers, so that NumPy and an exported model break ties alike.
_COST_UNITS = 1000
_NEVER = 2**29


@dataclasses.dataclass(frozen=True)
class Pieces:
    """A unigram model.

    Attributes:
        spellings: By id, from `FIRST_PIECE` on. A piece that starts a word begins with a space.
        scores: The log-probability of each.
    """

    spellings: Sequence[str]
    scores: Sequence[float]


class UnigramTokenizer:
    """Finds the likeliest pieces of words, in NumPy or in a graph."""

    def __init__(self, pieces: Pieces, str_ops: StringOps) -> None:
        self.str_ops = str_ops
        self._look_up = str_ops.table({s: i for i, s in enumerate(pieces.spellings, FIRST_PIECE)})
        self._longest = max(map(len, pieces.spellings))
        unknown = min(pieces.scores) - _UNKNOWN_EXTRA_COST
        costs = [round(-_COST_UNITS * score) for score in (unknown, *pieces.scores)]
        self._costs = str_ops.cast([_NEVER] * UNKNOWN_PIECE + costs, "int32")

    def cut(self, words: Strings) -> Array:
        """A row of piece ids for each word of a vector. An unknown character is a piece alone."""
        str_ops, ops = self.str_ops, self.str_ops.ops
        letters, index = str_ops.unique(
            str_ops.split(str_ops.rewrite(words, [("(.)", rf"\1{_CUT}")]), _CUT)
        )
        real = ops.take(letters != "", index)
        ids = self._pieces_from(letters, index, real)
        position = str_ops.cast(ops.arange(ops.shape(index)[1]), "int32")
        ends = ops.minimum(position[:, None] + ops.arange(self._longest) + 1, position[-1])
        costs = ops.take(self._costs, ids)

        def with_rest(rest: Array) -> Array:
            return costs + ops.take(rest, ends, axis=1)

        def improve(state: tuple[Array, Array]) -> tuple[Array, Array]:
            rest = ops.minimum(state[0], ops.min(with_rest(state[0]), axis=-1))
            return rest, ops.any(rest < state[0])

        # The cost of the rest of the word, from each letter on.
        start = str_ops.cast(ops.where(real, _NEVER, 0), "int32"), ops.any(real)
        rest, _ = str_ops.loop(lambda state: state[1], improve, start)
        best = str_ops.cast(ops.argmin(with_rest(rest), axis=-1), "int32")

        def advance(state: tuple[Array, Array]) -> tuple[Array, Array]:
            here = real & (position == state[1])
            length = ops.sum(ops.where(here, best + 1, 0), axis=1, keepdims=True)
            return state[0] | here, state[1] + str_ops.cast(length, "int32")

        starts, _ = str_ops.loop(
            lambda state: ops.any(real & (position == state[1])),
            advance,
            (ops.zeros_like(real), 0 * best[:, :1]),
        )
        chosen = ops.take_along_axis(ids, best[..., None], axis=-1)[..., 0]
        return trim(ops, compact(ops, chosen, starts))

    def _pieces_from(self, letters: Strings, index: Array, real: Array) -> Array:
        """(words, start, length): the piece that is spelt there, or 0."""
        str_ops, ops = self.str_ops, self.str_ops.ops
        stretch = str_ops.take(letters, index)
        ids = [ops.maximum(self._look_up(stretch), UNKNOWN_PIECE)]
        for _ in range(1, self._longest):
            index, real = (ops.pad(x[:, 1:], [[0, 0], [0, 1]]) for x in (index, real))
            stretch = stretch + str_ops.take(letters, index)
            ids.append(ops.where(real, self._look_up(stretch), 0))
        return str_ops.cast(ops.stack(ids, axis=-1), "int32")
