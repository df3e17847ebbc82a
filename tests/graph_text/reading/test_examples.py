"""What the reader is trained on: each change to a text has to keep its labels true."""

import numpy as np
import pytest
from keras import ops

import cyclekeras as ck
from cyclekeras.backend import as_seed
from cyclekeras.graph_text import token_ops
from cyclekeras.graph_text.preprocessing.bucketing import encode_graphs, encode_pairs
from cyclekeras.graph_text.preprocessing.name_spotter import NameSpotter
from cyclekeras.graph_text.preprocessing.preprocessor import Preprocessor
from cyclekeras.graph_text.preprocessing.string_ops import StringOps
from cyclekeras.graph_text.preprocessing.vocabulary import END, FIRST_WORD, Vocabulary
from cyclekeras.graph_text.reading import augmentation, self_training
from cyclekeras.graph_text.reading.templates import from_templates

ENTRIES = ck.data.toy_corpus(30)
SEED = as_seed(0)


@pytest.fixture(scope="module")
def model():
    return ck.models.GraphTextPreset(8, 1, reader="lstm").build(*ck.data.unpair(ENTRIES))


@pytest.fixture(scope="module")
def lexicon(model):
    return model.preprocessor.lexicon


@pytest.fixture(scope="module")
def examples(model):
    pairs = encode_pairs(model.preprocessor, [(e.texts[0], e.graph) for e in ENTRIES])[0]
    return augmentation.stacked([{name: ops.array(x) for name, x in pairs.items()}])


def rows(examples):
    """Each row's tokens and triples, with the subwords of names in place of entity numbers."""
    parts = "tokens", "reader_names", "subjects", "relations", "objects"
    for tokens, names, *graph in zip(*(np.array(examples[p]).tolist() for p in parts), strict=True):
        names = [tuple(filter(None, name)) for name in names]
        text = [
            names[-1 - token] if token < 0 else token for token in tokens if token not in (0, END)
        ]
        yield text, {(names[s], r, names[o]) for s, r, o in zip(*graph, strict=True) if r}


def test_templates_name_every_entity_and_end_in_a_full_stop(model, lexicon):
    graph, nodes = encode_graphs(model.preprocessor, [entry.graph for entry in ENTRIES])
    tokens = np.array(from_templates({k: ops.array(x) for k, x in graph.items()}, lexicon, SEED))
    texts = model.preprocessor.decode_texts(tokens[:, None], nodes)[:, 0]
    assert ck.metrics.entity_coverage(texts, [entry.graph for entry in ENTRIES]) == 100
    assert all(text.endswith(".") and not text.startswith(".") for text in texts)
    assert np.mean(np.array(token_ops.copied(graph, tokens))[graph["relations"] != 0]) > 0.9


def test_joined_texts_keep_every_word_and_every_fact_once(examples):
    single, found = list(rows(examples)), []
    for text, triples in rows(augmentation.joined(examples, SEED)):
        first = next(i for i, (own, _) in enumerate(single) if text[: len(own)] == own)
        second = [own for own, _ in single].index(text[len(single[first][0]) :])
        assert triples == single[first][1] | single[second][1]
        found += [first, second]
    assert sorted(found) == list(range(len(single)))


def test_a_denial_stands_before_the_last_name_and_takes_only_its_facts(examples, lexicon):
    denials = lexicon.ids(["never"])
    never = denials.item()
    denied = augmentation.denied(examples, ops.ones((len(ENTRIES), 1), "bool"), denials, SEED)
    for (text, triples), (new, kept) in zip(rows(examples), rows(denied), strict=True):
        last = [token for token in text if isinstance(token, tuple)][-1]
        if text.count(last) > 1:
            assert (new, kept) == (text, triples)
            continue
        after = new[new.index(never) + 1 :]
        assert [token for token in after if isinstance(token, tuple)] == [last]
        assert [token for token in new if token != never] == text
        assert kept == {triple for triple in triples if last not in triple}


def test_scrambled_texts_keep_their_names_and_lose_their_facts(examples, lexicon):
    chosen = ops.arange(len(ENTRIES))[:, None] % 2 == 0
    before = list(rows(examples))
    after = list(rows(augmentation.scrambled(examples, chosen, lexicon, SEED)))
    assert after[1::2] == before[1::2]
    for (text, _), (new, triples) in zip(before[::2], after[::2], strict=True):
        names = [[token for token in row if isinstance(token, tuple)] for row in (text, new)]
        assert names[0] == names[1] and not triples
        assert all(t in lexicon.common or t in lexicon.spare for t in new if isinstance(t, int))


def test_shuffled_texts_keep_their_words_and_lose_their_facts(examples):
    after = rows(augmentation.shuffled(examples, ops.ones((len(ENTRIES), 1), "bool"), SEED))
    changed = 0
    for (text, _), (new, triples) in zip(rows(examples), after, strict=True):
        assert sorted(new, key=str) == sorted(text, key=str) and not triples
        changed += new != text
    assert changed > 0.9 * len(ENTRIES)  # Four tokens keep their order once in 24 times.


def test_renaming_takes_another_name_of_the_same_kind():
    vectors = np.float32([[[1, 0, 0], [0, 1, 0]], [[0.9, 0, 0.436], [0, 0.9, 0.436]]])
    names = {"reader_names": [[[5], [6]], [[7], [8]]], "entity_shapes": [[[3], [3]]] * 2}
    names = {key: ops.convert_to_tensor(ids, "int32") for key, ids in names.items()}
    renamed = augmentation.renamed(names, ops.array(vectors), 1.0, SEED)["reader_names"]
    assert np.array(renamed).ravel().tolist() == [7, 8, 5, 6]


def test_a_sample_of_a_large_schema_keeps_the_relations_of_the_batch():
    schema, relations = np.arange(2000, dtype="int32")[:, None], np.int32([[1500, 2, 1, 0]])
    examples, kept = self_training._sampled(
        {"relations": ops.array(relations)}, {"reader_relations": schema}, SEED
    )
    kept = kept["reader_relations"]
    renumbered = np.array(examples["relations"])[0]
    assert len(kept) < 300 and renumbered[2:].tolist() == [1, 0]
    assert np.array(kept)[renumbered[:2] - 2, 0].tolist() == [1498, 0]


def test_words_of_the_templates_are_read_but_never_written(model):
    assert model.vocabulary.words.index(" whose") + FIRST_WORD >= model.decoder.words


@pytest.mark.parametrize(
    ("text", "names"),
    [
        ("The Duke of Kent met Jean-Luc Picard.", ["Duke of Kent", "Jean-Luc Picard"]),
        ("J. Smith sold tea on May 4, 1999. The end.", ["J. Smith", "tea", "May 4, 1999"]),
        ("Ann - Bo is in Rome, Italy.", ["Ann", "Bo", "Rome", "Italy"]),
        ("Kim lost the Spring season.", ["Kim", "Spring season"]),
        ("It has the ISBN 0-19-8 and -3.5 pages.", ["0-19-8", "-3.5"]),
        ("Bandeja paisa is in the Bar.", ["Bandeja paisa", "Bar"]),
    ],
)
def test_raw_training_texts_get_names_that_no_graph_has(text, names):
    texts = ["Sam is in the Bar.", "Kim is in the Gym."] * 500 + ["Kim has Bandeja paisa."] * 3
    known, strings = (
        ["Isle_of_Man", "Bay_of_Pigs", "1990_Cup_season", "Bowl_season", "tea"],
        StringOps().strings,
    )
    preprocessor = Preprocessor(Vocabulary([], 0, ["export"], [1], known))
    spotter = NameSpotter([*texts, text], known, ["ISBN_number"])
    _, (found, index) = preprocessor.encode_texts(strings([text]), strings([[""]]), spotter)
    assert found[index[0]].tolist() == names
