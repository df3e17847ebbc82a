"""The parts that label real texts, against plain Python and SciPy."""

from collections import defaultdict

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from keras import ops
from scipy.sparse.csgraph import minimum_spanning_tree

from cyclekeras.graph_text.reading import pseudo_labels
from cyclekeras.graph_text.reading.fact_memory import FactMemory
from cyclekeras.graph_text.reading.relation_classifier import GraphDistribution, distinct_pairs
from cyclekeras.graph_text.reading.spanning_tree import spanning_tree

pytestmark = pytest.mark.core


def tree_of(scores, real):
    scores, real = ops.convert_to_tensor(np.float32(scores)[None]), np.array([real])
    return np.array(spanning_tree(scores, distinct_pairs(ops.convert_to_tensor(real))))[0]


@given(st.integers(0, 1000), st.integers(1, 6))
def test_scores_far_apart_give_the_maximum_spanning_tree(seed, entities):
    scores = 10.0 + 10 * np.random.default_rng(seed).permutation(36).reshape(6, 6)
    tree = tree_of(scores, np.arange(6) < entities)
    best = -minimum_spanning_tree(-np.maximum(scores, scores.T)[:entities, :entities]).sum()
    assert (tree.sum(), scores[tree].sum()) == (entities - 1, best)


def test_a_close_call_gives_no_entity_a_second_subject():
    scores = [[0, -9, 3], [1, 0, 2], [-9, -9, 0]]
    assert np.argwhere(tree_of(scores, [True] * 3)).tolist() == [[0, 2], [1, 0]]


def test_scores_that_are_not_numbers_end_the_search():
    assert tree_of(np.full((3, 3), np.nan), [True] * 3).sum() <= 2


def test_the_memory_keeps_the_weighted_shares_of_each_ordered_pair():
    rng, memory = np.random.default_rng(0), FactMemory(100_003, relations=3)
    names, totals = rng.integers(1, 30_000, (5, 4), dtype="int32"), defaultdict(lambda: np.zeros(4))
    for _ in range(8):
        some, weights = rng.permutation(5)[:3], rng.random((3, 3), "float32")
        stated = rng.dirichlet(np.ones(3), (3, 3)).astype("float32")
        memory.observe(
            *map(ops.convert_to_tensor, (names[some][None], stated[None], weights[None]))
        )
        for s, o in np.ndindex(3, 3):
            totals[some[s], some[o]] += weights[s, o] * np.append(stated[s, o], 1)
    expected = [totals[pair][:3] / (totals[pair][3] + 0.1) for pair in np.ndindex(5, 5)]
    np.testing.assert_allclose(np.reshape(memory(names[None]), (25, 3)), expected, atol=1e-5)
    assert not np.any(memory(names[None] + 1))


def test_plain_texts_decide_the_relation_for_a_text_that_leaves_it_open():
    text = {"tokens": [[-1, 11, -2]], "reader_names": [[[5], [6]]]}
    text = {name: ops.convert_to_tensor(ids, "int32") for name, ids in text.items()}
    memory, pairs = FactMemory(101, 2), distinct_pairs(ops.ones((1, 2), "bool"))

    def label(first, second):
        logits = np.full((1, 2, 2, 2), -9, "float32")
        logits[0, 0, 1] = first, second
        read = GraphDistribution(ops.convert_to_tensor(logits), pairs, None)
        graph = pseudo_labels.label(
            memory,
            text,
            read,
            pseudo_labels.Priors(np.float32([0.5, 0.5])),
            ops.ones((1, 1), "bool"),
        )
        return int(graph["relations"][0, 0]), bool(graph["recalled"][0, 0])

    assert label(-5, -6) == (2, False)
    for _ in range(5):
        label(-9, 3)
    assert label(-5, -6) == (3, True)


def test_where_graphs_have_one_subject_the_first_name_is_that_of_a_close_call():
    text = {"tokens": [[-1, 11, -2, 11, -3]], "reader_names": [[[5], [6], [7]]]}
    text = {name: ops.convert_to_tensor(ids, "int32") for name, ids in text.items()}
    logits = ops.convert_to_tensor(np.float32([[-9, 2, -1], [-9, -9, 1], [-9, -9, -9]]))
    read = GraphDistribution(
        logits[None, ..., None], distinct_pairs(ops.ones((1, 3), "bool")), None
    )
    for chained, subjects in (0.0, [0, 0]), (0.5, [0, 1]):
        priors = pseudo_labels.Priors(np.float32([1]), chained)
        graph = pseudo_labels.label(FactMemory(101, 1), text, read, priors, None)
        assert np.array(graph["subjects"])[0, :2].tolist() == subjects


def test_a_names_fit_is_its_mean_cosine_with_a_relations_objects_over_their_own():
    objects, names = np.float32([[1, 0, 0], [0.6, 0.8, 0], [0, 0, 1]]), np.eye(3, dtype="float32")
    memory = FactMemory(101, 2, width=3)
    memory.observe_objects(ops.array(objects), ops.array(np.float32([[1, 0], [1, 0], [0, 1]])))
    expected = [(names @ own.T).mean(1) / (own @ own.T).mean() for own in np.split(objects, [2])]
    np.testing.assert_allclose(memory.fit_of(ops.array(names)), np.transpose(expected), atol=1e-3)
