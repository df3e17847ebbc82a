"""One compiled loop for greedy, sampled and beam decoding."""

from collections.abc import Callable
from typing import Any, NamedTuple

import keras
from keras import ops

from cyclekeras.backend import Seed, Tensor, as_seed, tfd, while_loop

Step = Callable[[Any, Tensor, Tensor], tuple[Tensor, Any]]
"""`(state, last tokens, position) -> (log-probabilities of the next token, state)`.

Tokens are (batch, beams), log-probabilities (batch, beams, classes), and every tensor of the state
starts with (batch, beams). Whatever the beams share belongs in a closure, where it is not copied.
"""

IMPOSSIBLE = -1e9
"""A log-probability of zero that stays finite in sums."""


class Hypotheses(NamedTuple):
    """`tokens` (batch, beams, length), best first and padded with 0, and their scores."""

    tokens: Tensor
    scores: Tensor


def search(
    step: Step,
    state: Any,
    max_length: Tensor | int,
    end: int,
    beams: int = 1,
    length_penalty: float = 1.0,
    seed: Seed | None = None,
    shared: Any = None,
) -> Hypotheses:
    """Decode until every hypothesis has ended. One beam is greedy; a seed samples instead.

    Args:
        state: The state before the first token, which is 0. Each tensor starts with (batch,).
        length_penalty: Hypotheses are ranked by log-probability / length ** this.
        shared: More state, which is not reordered with the beams. With it, `step` takes and
            returns the pair (state, shared).
    """
    if seed is not None and beams != 1:
        raise ValueError("Sampling draws one sequence a row; repeat the rows for more.")
    batch = ops.shape(keras.tree.flatten(state)[0])[0]
    zeros = ops.zeros((batch, beams), "int32")
    start = {
        "position": ops.zeros((), "int32"),
        "state": keras.tree.map_structure(lambda x: ops.stack([x] * beams, axis=1), state),
        "tokens": ops.zeros((batch, beams, max_length), "int32"),
        "shared": () if shared is None else shared,
        "last": zeros,
        "length": zeros,
        "ended": zeros > 0,
        # The beams start alike, so only the first may branch.
        "total": ops.where(zeros + ops.arange(beams) > 0, IMPOSSIBLE, 0.0),
    }

    def ranked(total: Tensor, length: Tensor) -> Tensor:
        return total / ops.cast(length, "float32") ** length_penalty

    def extend(now: dict[str, Any]) -> dict[str, Any]:
        state = now["state"] if shared is None else (now["state"], now["shared"])
        log_probs, state = step(state, now["last"], now["position"])
        state, unordered = (state, ()) if shared is None else state
        if seed is not None:
            noise_seed = as_seed(seed) + ops.cast(now["position"], as_seed(seed).dtype)
            noise = tfd.Gumbel(0.0, 1.0).sample(ops.shape(log_probs), seed=noise_seed)
            token = ops.cast(ops.argmax(log_probs + noise, axis=-1), "int32")[..., None]
            gain = ops.take_along_axis(log_probs, token, axis=-1)
        else:
            gain, token = ops.top_k(log_probs, min(beams, log_probs.shape[-1] or beams))
        # A hypothesis that has ended has one way on, at no cost.
        ended, ways = now["ended"][..., None], token.shape[-1]
        token = ops.where(ended, 0, token)
        gain = ops.where(ended, ops.where(ops.arange(ways) > 0, IMPOSSIBLE, 0.0), gain)
        total = now["total"][..., None] + gain
        length = now["length"] + ops.cast(~now["ended"], "int32")
        kept = {"state": state, "tokens": now["tokens"], "ended": now["ended"], "length": length}
        if beams > 1:
            _, best = ops.top_k(ops.reshape(ranked(total, length[..., None]), (batch, -1)), beams)
            best += ops.arange(batch)[:, None] * beams * ways
            kept = keras.tree.map_structure(lambda x: _take_beams(x, best // ways), kept)
            token, total = ops.take(token, best), ops.take(total, best)
        token, total = ops.reshape(token, (batch, beams)), ops.reshape(total, (batch, beams))
        here = ops.arange(max_length) == now["position"]
        return kept | {
            "position": now["position"] + 1,
            "tokens": ops.where(here, token[..., None], kept["tokens"]),
            "shared": unordered,
            "last": token,
            "ended": kept["ended"] | (token == end),
            "total": total,
        }

    def unfinished(now: dict[str, Any]) -> Tensor:
        return (now["position"] < max_length) & ~ops.all(now["ended"])

    last = while_loop(unfinished, extend, start)
    return Hypotheses(last["tokens"], ranked(last["total"], last["length"]))


def _take_beams(values: Tensor, flat_index: Tensor) -> Tensor:
    return ops.take(ops.reshape(values, (-1, *ops.shape(values)[2:])), flat_index, axis=0)
