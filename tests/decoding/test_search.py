import itertools

import numpy as np
import pytest
from keras import ops
from scipy.special import log_softmax

from cyclekeras.backend import compiled
from cyclekeras.decoding import search

pytestmark = pytest.mark.core
END, CLASSES, LENGTH = 1, 3, 3


def chains(seed, rows):
    """Second-order Markov chains: log p(next | the token before last, the last)."""
    logits = np.random.default_rng(seed).normal(size=(rows, CLASSES, CLASSES, CLASSES))
    return log_softmax(logits, axis=-1).astype("float32")


def decode(tables, jit_compile=False, **options):
    def run(tables):
        def step(state, last, position):
            row, before = state
            flat = (row * CLASSES + before) * CLASSES + last
            return ops.take(ops.reshape(tables, (-1, CLASSES)), flat, axis=0), (row, last)

        row = ops.arange(tables.shape[0])
        return search(step, (row, 0 * row), LENGTH, END, **options)

    return [ops.convert_to_numpy(x) for x in compiled(run, jit_compile=jit_compile)(tables)]


def every_sequence(table):
    """Each padded sequence with its log-probability and length, by brute force."""
    found = {}
    for tokens in itertools.product(range(CLASSES), repeat=LENGTH):
        length = tokens.index(END) + 1 if END in tokens else LENGTH
        history = (0, 0, *tokens[:length])
        total = sum(table[history[i : i + 3]] for i in range(length))
        found[history[2:] + (0,) * (LENGTH - length)] = total, length
    return found


@pytest.mark.parametrize("jit_compile", [False, True])
@pytest.mark.parametrize("penalty", [0.0, 1.0])
def test_a_wide_beam_ranks_like_brute_force(jit_compile, penalty):
    tables = chains(0, 8)
    tokens, scores = decode(tables, jit_compile, beams=15, length_penalty=penalty)
    for table, row, row_scores in zip(tables, tokens, scores, strict=True):
        exact = {s: total / n**penalty for s, (total, n) in every_sequence(table).items()}
        ranking = sorted(exact, key=exact.get, reverse=True)
        assert list(map(tuple, row)) == ranking
        np.testing.assert_allclose(row_scores, [exact[s] for s in ranking], rtol=1e-5)


def test_one_beam_is_greedy():
    tables = chains(1, 20)
    for table, row in zip(tables, decode(tables)[0][:, 0], strict=True):
        history = [0, 0]
        while len(history) < LENGTH + 2:
            history.append(0 if END in history else table[history[-2], history[-1]].argmax())
        assert list(row) == history[2:]


def test_samples_have_the_exact_distribution():
    tables = np.repeat(chains(2, 1), 8000, axis=0)
    drawn = list(map(tuple, decode(tables, seed=3)[0][:, 0]))
    for sequence, (total, _) in every_sequence(tables[0]).items():
        assert drawn.count(sequence) / len(drawn) == pytest.approx(np.exp(total), abs=0.02)
