"""The likeliest way to join all the entities of a text."""

from keras import ops

from cyclekeras.backend import Tensor, while_loop
from cyclekeras.graph_text.networks.base import MASKED

_SECOND_SUBJECT_NATS = 5.0


def spanning_tree(scores: Tensor, pairs: Tensor) -> Tensor:
    """Which of `pairs` (texts, subjects, objects) Kruskal's algorithm takes, by their `scores`.

    Few entities are the object of two subjects in one text, so a second one costs extra.
    """
    texts, entities, _ = ops.shape(scores)

    def candidates(connected: Tensor) -> Tensor:
        return pairs & ~connected

    def take_best(state: tuple[Tensor, Tensor]) -> tuple[Tensor, Tensor]:
        chosen, connected = state
        cost = _SECOND_SUBJECT_NATS * ops.cast(ops.any(chosen, axis=1, keepdims=True), "float32")
        offers = ops.where(candidates(connected), scores - cost, MASKED)
        best = ops.argmax(ops.reshape(offers, (texts, -1)), axis=1)
        edge = ops.reshape(best[:, None] == ops.arange(entities * entities), ops.shape(scores))
        ends = ops.any(edge, axis=1) | ops.any(edge, axis=2)
        part = ops.any(connected & ends[:, None], axis=2)
        # Should scores be NaN, a pick that is no candidate connects all, and the loop ends.
        stuck = ~ops.any(edge & candidates(connected), axis=(1, 2), keepdims=True)
        merged = connected | (part[:, :, None] & part[:, None, :]) | stuck
        return chosen | (edge & ~stuck), merged

    alone = ops.arange(entities)[:, None] == ops.arange(entities)
    nothing = ops.zeros_like(pairs, "bool")
    state = nothing, nothing | alone
    return while_loop(lambda state: ops.any(candidates(state[1])), take_best, state)[0]
