"""Writes graphs of any size piece by piece, and checks each piece, in NumPy or in a graph."""

import functools
from collections.abc import Callable

from cyclekeras.graph_text.extraction.claims import FAITHFUL, ClaimReader, judge
from cyclekeras.graph_text.preprocessing.attributes import Triples
from cyclekeras.graph_text.preprocessing.preprocessor import Preprocessor
from cyclekeras.graph_text.preprocessing.string_ops import Array, StringOps, Strings
from cyclekeras.graph_text.preprocessing.vectors import (
    first_of_each,
    group_max,
    numbers,
    previous,
    running_sum,
)
from cyclekeras.graph_text.writing.plain import defeats_writer, plain_texts
from cyclekeras.graph_text.writing.planning import changes, extent, plan

type Writer = Callable[[Array, Strings], Strings]
"""Maps the graph of each piece, and the pieces (pieces, triples, 3), to texts (pieces, beams)."""

# Each pronoun, and the values that support it.
_GENDERS = {"he|him|his|himself": "male|man|m", "she|her|hers|herself": "female|woman|f"}


def compose(
    preprocessor: Preprocessor,
    write: Writer,
    read: ClaimReader | None,
    triples: Triples,
    graphs: Array,
) -> Strings:
    """The text of each of `graphs` many graphs.

    A piece gets its likeliest text that `read` finds faithful. If there is none, the piece is
    divided and written again, and a single triple is stated plainly.
    """
    str_ops, ops = preprocessor.str_ops, preprocessor.str_ops.ops
    triples, pieces, paragraphs = plan(str_ops, triples, preprocessor.vocabulary.most_triples)
    folded = preprocessor.attributes.fold(triples)
    subjects = changes(str_ops, str_ops.unique(triples.subject)[1])

    def attempt(state: tuple[Array, ...]) -> tuple[Array, ...]:
        starts, waiting, texts = state
        place, size = extent(str_ops, starts)
        first = str_ops.positions(starts & waiting)
        column = ops.arange(ops.max(str_ops.take(size, first)))
        index = ops.where(column < str_ops.take(size, first)[:, None], first[:, None] + column, -1)
        candidates = write(str_ops.take(triples.row, first), _padded(str_ops, folded, index))
        piece = ops.maximum(running_sum(str_ops, starts & waiting) - 1, 0)
        beam = 0 * first
        if read is not None:
            holds = functools.partial(_holds, preprocessor, read, triples)
            beam = _first_that(str_ops, holds, candidates, index)
        best = ops.shape(candidates)[1] * numbers(str_ops, first) + ops.maximum(beam, 0)
        failed = waiting & (str_ops.take(beam, piece) < 0)
        found = str_ops.take(str_ops.take(candidates, best), piece)
        texts = str_ops.where(waiting & starts & ~failed, found, texts)
        several = group_max(str_ops, subjects & ~starts, running_sum(str_ops, starts)) > 0
        cuts = ops.where(several, subjects, place == (size + 1) // 2)
        return starts | (failed & cuts), failed & (size > 1), texts

    plain = defeats_writer(preprocessor, triples)
    state = pieces | plain | previous(ops, plain), ~plain, plain_texts(preprocessor, triples)
    starts, _, texts = str_ops.loop(lambda state: ops.any(state[1]), attempt, state)
    texts = str_ops.where(starts, str_ops.where(paragraphs, "\n\n" + texts, " " + texts), "")
    return str_ops.rewrite(str_ops.segment_join(texts, triples.row, graphs), [("^(?: |\n\n)", "")])


def _first_that(
    str_ops: StringOps, holds: Callable[[Strings, Array], Array], candidates: Strings, index: Array
) -> Array:
    """For each piece its first candidate that holds, or -1. Only if the best fails are all read."""
    ops = str_ops.ops
    pieces, beams = ops.shape(candidates)[0], ops.shape(candidates)[1]
    texts = ops.reshape(candidates, [-1])
    new = first_of_each(str_ops, numbers(str_ops, texts) // beams, texts)
    piece, beam = new // beams, new % beams

    def check(state: tuple[Array, Array]) -> tuple[Array, Array]:
        due, rank = state
        some = str_ops.positions(due)
        owner = str_ops.take(piece, some)
        held = holds(str_ops.take(texts, str_ops.take(new, some)), ops.take(index, owner, axis=0))
        found = str_ops.segment_max(
            ops.where(held, beams - str_ops.take(beam, some), 0), owner, pieces
        )
        return ops.any(due & (beam == 0)) & ~due & (str_ops.take(found, piece) == 0), rank + found

    state = beam == 0, ops.zeros_like(index[:, 0], "int32")
    rank = str_ops.loop(lambda state: ops.any(state[0]), check, state)[1]
    return ops.where(rank > 0, beams - rank, -1)


def _holds(
    preprocessor: Preprocessor, read: ClaimReader, triples: Triples, texts: Strings, index: Array
) -> Array:
    """Whether each text states its row of triples and no more, not even someone's sex."""
    str_ops, ops = preprocessor.str_ops, preprocessor.str_ops.ops
    cells = str_ops.positions(ops.reshape(index >= 0, [-1]))
    parts = (str_ops.take(part, str_ops.take(index, cells)) for part in triples[1:])
    claims = Triples(cells // ops.shape(index)[1], *parts)
    held = judge(preprocessor, read, texts, claims).faithfulness >= FAITHFUL
    for pronouns, values in _GENDERS.items():
        pronoun = rf"(?is)(?:.*[^\pL])?(?:{pronouns})(?:[^\pL].*)?"
        # A name may hold the word, too.
        supports = str_ops.matches(claims.subject + " " + claims.object, pronoun)
        supports |= str_ops.matches(claims.object, f"(?i){values}")
        supported = str_ops.segment_max(supports, claims.row, ops.shape(texts)[0]) > 0
        held &= supported | ~str_ops.matches(texts, pronoun)
    return held


def _padded(str_ops: StringOps, triples: Triples, index: Array) -> Strings:
    """(pieces, triples, 3), with "" where the index is -1."""
    parts = [str_ops.take(part, str_ops.ops.maximum(index, 0)[..., None]) for part in triples[1:]]
    return str_ops.where(index[..., None] >= 0, str_ops.concatenate(parts, axis=2), "")
