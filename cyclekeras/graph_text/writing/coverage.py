"""Steers a search so that every text names what it has to."""

from keras import ops

from cyclekeras.backend import Tensor
from cyclekeras.decoding.search import IMPOSSIBLE
from cyclekeras.graph_text.preprocessing.vocabulary import END

_EARLY_END_COST = 6.0


def insist_on(waiting: Tensor, log_probs: Tensor, room: Tensor, marks: int) -> Tensor:
    """While a node is waiting, a wish to end goes to it instead, at a cost.

    Args:
        waiting: (batch, beams, nodes). The last classes of `log_probs` copy these nodes.
        room: (batch, 1), the tokens that are left. At the last, only waiting nodes are allowed.
        marks: Of this many first classes, only `END` may be written.
    """
    nodes = ops.shape(waiting)[-1]
    end, words = log_probs[..., END : END + 1], log_probs[..., marks:-nodes]
    copies = log_probs[..., -nodes:]
    count = ops.sum(ops.cast(waiting, "int32"), axis=-1, keepdims=True)
    share = ops.log_softmax(ops.where(waiting, copies, IMPOSSIBLE))
    closed = ops.where(room[..., None] <= count + 1, IMPOSSIBLE, 0.0)
    copies = ops.where(waiting, ops.maximum(copies, end - _EARLY_END_COST + share), copies + closed)
    end = ops.where(count > 0, IMPOSSIBLE, end)
    first = ops.where(ops.arange(marks) == END, end, IMPOSSIBLE)
    return ops.concatenate([first, words + closed, copies], axis=-1)
