"""Judges texts by the triples that they are claimed to state, in NumPy or in a graph."""

from collections.abc import Callable
from typing import NamedTuple

from cyclekeras.graph_text.extraction.facts import Facts
from cyclekeras.graph_text.extraction.mentions import Listed
from cyclekeras.graph_text.preprocessing.attributes import Triples
from cyclekeras.graph_text.preprocessing.preprocessor import Preprocessor
from cyclekeras.graph_text.preprocessing.string_ops import Array, Strings
from cyclekeras.graph_text.preprocessing.vectors import group_ids, group_max

type ClaimReader = Callable[[Strings, Listed, Triples], Facts]
"""`read_facts` on the model's own relations, at `THRESHOLD`, with these claims."""

THRESHOLD = 0.2
FAITHFUL = 0.5
"""The least faithfulness of a text that neither drops nor invents a fact."""

_UNIT = 1000
_STATED, _SURE = 0.4, 0.7
# The reader often relates two of a text's names by a path through a third.
_USUAL_EXCESS = 0.5


class Verdict(NamedTuple):
    """For each text its `faithfulness`; which claims are `dropped`; which facts are `invented`."""

    faithfulness: Array
    dropped: Array
    facts: Facts
    invented: Array


def judge(
    preprocessor: Preprocessor, read: ClaimReader, texts: Strings, claims: Triples
) -> Verdict:
    """A text is as faithful as its weakest claim, or as its likeliest other fact is unlikely."""
    str_ops, ops = preprocessor.str_ops, preprocessor.str_ops.ops
    claims = preprocessor.attributes.fold(claims)
    ends = [str_ops.concatenate(x) for x in ((claims.subject, claims.object), [claims.row] * 2)]
    order = str_ops.order(ends[1])
    facts = read(texts, Listed(*(str_ops.take(x, order) for x in ends)), claims)

    # From here on, a vector has the claims and then the facts.
    stated = claims.subject, *preprocessor.attributes.unfold(claims.relation, claims.object)
    row = str_ops.concatenate([claims.row, str_ops.cast(facts.text, claims.row.dtype)])
    subject, relation, object_ = map(str_ops.concatenate, zip(stated, facts[1:4], strict=True))
    count, size = ops.shape(claims.row)[0], ops.shape(row)[0]
    is_claim = ops.arange(size) < count
    confidence = ops.pad(facts.confidence, [[count, 0]])
    triple = group_ids(str_ops, row, subject, relation, object_)
    best = group_max(str_ops, str_ops.cast(_UNIT * confidence, "int32"), triple)
    support = ops.minimum(str_ops.cast(best, "float32") / (_UNIT * _STATED), 1.0)
    dropped = is_claim & (support < FAITHFUL)

    def any_of(mask: Array, *columns: Array) -> Array:
        return group_max(str_ops, mask, group_ids(str_ops, *columns)) > 0

    name = group_ids(str_ops, *map(str_ops.concatenate, ([row, row], [subject, object_])))
    known = any_of(str_ops.concatenate([is_claim, is_claim]), name)
    pair = ops.minimum(name[:size], name[size:]), ops.maximum(name[:size], name[size:])
    other = ~any_of(is_claim, triple) & ~any_of(is_claim & ~dropped, *pair)
    suspect = ~(known[:size] & known[size:]) | any_of(dropped, name[size:])
    excess = (confidence - _USUAL_EXCESS) / (1 - _USUAL_EXCESS)
    excess = ops.clip(ops.where(suspect, confidence / _SURE, excess), 0.0, 1.0)
    fault = ops.where(is_claim, 1 - support, ops.where(other, excess, 0.0))
    worst = str_ops.segment_max(str_ops.cast(_UNIT * fault, "int32"), row, ops.shape(texts)[0])
    faithfulness = str_ops.cast(_UNIT - worst, "float32") / _UNIT
    return Verdict(faithfulness, dropped[:count], facts, fault[count:] > 1 - FAITHFUL)
