"""One compiled loop for greedy, sampled and beam decoding."""

from collections.abc import Callable
from typing import Any, NamedTuple

import keras
from keras import ops

from cyclekeras.backend import Seed, Tensor, as_seed, tfd, while_loop

type Step = Callable[[Any, Tensor, Tensor], tuple[Tensor, Any]]
"""`(state, last tokens, position) -> (log-probabilities of the next token, state)`.

Tokens are (batch, beams), log-probabilities (batch, beams, classes), and every tensor of the state
starts with (batch, beams). Whatever the beams share belongs in a closure, where it is not copied.
"""

IMPOSSIBLE = -1e9
"""A log-probability of zero that stays finite in sums."""


class Hypotheses(NamedTuple):
    """What `search` returns, with the best hypothesis of each row first.

    Attributes:
        tokens: Of shape (batch, beams, max_length), padded with 0 after the end token.
        scores: Log-probability / length ** length_penalty, of shape (batch, beams).

    Example:
        A model whose next token is always 1, the end, with probability 0.75:

        >>> log_probs = np.log([[[0.25, 0.75]]], dtype="float32")
        >>> step = lambda state, last, position: (log_probs, state)
        >>> tokens, scores = ck.decoding.search(step, ops.zeros(1), max_length=3, end=1)
        >>> np.array(tokens).tolist(), round(np.exp(scores).item(), 3)
        ([[[1, 0, 0]]], 0.75)
    """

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
    """Beam search, greedy decoding or ancestral sampling, in one loop of the backend.

    It stops when every hypothesis has ended, and ranks them by

        score = sum of log p(token | earlier tokens) / length ** length_penalty

    CycleCVAE decodes greedily inside its cycles, and with five beams at test time.

    Args:
        step: Maps (state, last tokens, position) to (log-probabilities of the next token, state).
            Each tensor in these starts with (batch, beams).
        state: The state before the first token, which is 0. Each tensor starts with (batch,).
        max_length: The most tokens in a hypothesis, with the end token.
        end: The end token.
        beams: The beam width. 1 is greedy.
        length_penalty: 0 ranks by probability, and 1 by the mean log-probability of a token.
        seed: If given, tokens are sampled. That needs `beams=1`.
        shared: More state, which is not reordered with the beams. With it, `step` takes and
            returns the pair (state, shared).

    Example:
        In this bigram model the greedy path has probability 0.6 * 0.4, and ending at once 0.39:

        >>> table = np.log([[0.01, 0.39, 0.6], [0.1, 0.8, 0.1], [0.3, 0.4, 0.3]], dtype="float32")
        >>> step = lambda state, last, position: (ops.take(table, last, axis=0), state)
        >>> for beams in (1, 2):
        ...     found = ck.decoding.search(step, ops.zeros(1), 2, 1, beams, length_penalty=0)
        ...     print(np.array(found.tokens[0, 0]), f"{np.exp(found.scores[0, 0]):.2f}")
        [2 1] 0.24
        [1 0] 0.39
    """
    if seed is not None and beams != 1:
        raise ValueError("Sampling draws one sequence per row; repeat the rows for more.")
    batch = ops.shape(keras.tree.flatten(state)[0])[0]
    zeros = ops.zeros((batch, beams), "int32")
    start = {
        "position": ops.zeros((), "int32"),
        "state": keras.tree.map_structure(lambda x: ops.stack([x] * beams, axis=1), state),
        "tokens": ops.zeros((batch, beams, max_length), "int32"),
        "shared": () if shared is None else shared,
        "last": zeros,
        "length": zeros,
        "done": zeros > 0,
        # The beams start alike, so only the first may branch.
        "total": ops.where(zeros + ops.arange(beams) > 0, IMPOSSIBLE, 0.0),
    }

    def normalised(total: Tensor, length: Tensor) -> Tensor:
        return total / ops.cast(length, "float32") ** length_penalty

    def extend(beam: dict[str, Any]) -> dict[str, Any]:
        state = beam["state"] if shared is None else (beam["state"], beam["shared"])
        log_probs, state = step(state, beam["last"], beam["position"])
        state, new_shared = (state, ()) if shared is None else state
        if seed is not None:
            noise_seed = as_seed(seed) + ops.cast(beam["position"], as_seed(seed).dtype)
            # The Gumbel-max trick.
            noise = tfd.Gumbel(0.0, 1.0).sample(ops.shape(log_probs), seed=noise_seed)
            token = ops.cast(ops.argmax(log_probs + noise, axis=-1), "int32")[..., None]
            log_prob = ops.take_along_axis(log_probs, token, axis=-1)
        else:
            log_prob, token = ops.top_k(log_probs, min(beams, log_probs.shape[-1] or beams))
        # A finished hypothesis has one continuation: padding, with probability 1.
        done, branches = beam["done"][..., None], token.shape[-1]
        token = ops.where(done, 0, token)
        log_prob = ops.where(done, ops.where(ops.arange(branches) > 0, IMPOSSIBLE, 0.0), log_prob)
        total = beam["total"][..., None] + log_prob
        length = beam["length"] + ops.cast(~beam["done"], "int32")
        kept = {"state": state, "tokens": beam["tokens"], "done": beam["done"], "length": length}
        if beams > 1:
            _, best = ops.top_k(
                ops.reshape(normalised(total, length[..., None]), (batch, -1)), beams
            )
            best += ops.arange(batch)[:, None] * beams * branches
            kept = keras.tree.map_structure(lambda x: _gather_beams(x, best // branches), kept)
            token, total = ops.take(token, best), ops.take(total, best)
        token, total = ops.reshape(token, (batch, beams)), ops.reshape(total, (batch, beams))
        is_current = ops.arange(max_length) == beam["position"]
        return kept | {
            "position": beam["position"] + 1,
            "tokens": ops.where(is_current, token[..., None], kept["tokens"]),
            "shared": new_shared,
            "last": token,
            "done": kept["done"] | (token == end),
            "total": total,
        }

    def unfinished(beam: dict[str, Any]) -> Tensor:
        return (beam["position"] < max_length) & ~ops.all(beam["done"])

    last = while_loop(unfinished, extend, start)
    return Hypotheses(last["tokens"], normalised(last["total"], last["length"]))


def _gather_beams(values: Tensor, flat_index: Tensor) -> Tensor:
    return ops.take(ops.reshape(values, (-1, *ops.shape(values)[2:])), flat_index, axis=0)
