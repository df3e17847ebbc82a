"""Lowers the logit of a triple where another reading of the same words is likely."""

from keras import ops

from cyclekeras.backend import Tensor
from cyclekeras.graph_text.networks.base import MASKED
from cyclekeras.graph_text.preprocessing.attributes import OWNER, VALUE
from cyclekeras.graph_text.preprocessing.features import Features
from cyclekeras.graph_text.reading.relation_classifier import GraphDistribution, loops

_WEIGHT, _MARGIN = 0.5, 2.0
_SPELT_LOGIT = 20.0


def contested(graphs: GraphDistribution, schema: Features) -> Tensor:
    """The logits less the cost of each triple's rivals. A relation that is only claimed is none.

    Rivals are another subject for the object or the reverse direction, and a likelier relation on
    the same pair. For a loop they are a likelier subject, and a likelier value of its relation
    or one that is spelt out.
    """
    logits, number = graphs.logits, ops.arange(ops.shape(graphs.pairs)[1])
    same = number[:, None] == number
    offered = ops.where(graphs.pairs[..., None] & (schema["claimed"] == 0), logits, MASKED)
    best = ops.where(same, MASKED, ops.max(offered, axis=-1))
    other_subject = ops.max(ops.where(same[..., None], MASKED, best[:, None]), axis=2)
    cost = _cost(ops.maximum(other_subject, ops.swapaxes(best, 1, 2)))[..., None]
    # A pair may have two relations, so there only the gap counts.
    cost += _WEIGHT * ops.relu(best[..., None] - logits)
    if "attributes" not in schema:
        return logits - cost
    own, groups = loops(offered), schema["attributes"] == VALUE
    spelt = ops.max(offered, axis=2)[..., None]
    spelt = ops.where((schema["attributes"] == OWNER) & (spelt > 0), _SPELT_LOGIT, MASKED)
    of_group = ops.max(ops.where(groups, own[..., None], spelt), axis=2, keepdims=True)
    other_value = ops.max(ops.where(groups, of_group, MASKED), axis=-1)
    # Values exclude each other, so they count double.
    of_loop = 2 * _cost(other_value, own) + _cost(ops.max(own, axis=1, keepdims=True), own)
    return logits - ops.where(same[..., None], of_loop[:, :, None], cost)


def _cost(rival: Tensor, own: Tensor = MASKED) -> Tensor:
    return ops.where(rival > own, _WEIGHT * ops.softplus(rival + _MARGIN), 0.0)
