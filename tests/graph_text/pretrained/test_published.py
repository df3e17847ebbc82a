"""States and tokens of published checkpoints, against `transformers`."""

import functools
import json
import unicodedata

import numpy as np
import pytest
import regex
from hypothesis import example, given
from hypothesis import strategies as st

from cyclekeras.backend import compiled
from cyclekeras.graph_text.preprocessing.string_ops import StringOps
from cyclekeras.graph_text.preprocessing.tokens import tokenize
from cyclekeras.graph_text.pretrained.encoder import PretrainedEncoder
from cyclekeras.graph_text.pretrained.subword_tokenizer import MAX_LETTERS
from cyclekeras.graph_text.pretrained.tokenizers import subword_tokenizer

tf, torch, transformers = map(pytest.importorskip, ("tensorflow", "torch", "transformers"))
from cyclekeras.graph_text.export.string_ops import TFStringOps  # noqa: E402
from cyclekeras.serving.stock_ops import require_stock_ops  # noqa: E402

TEXTS = ["Alan Shepard was born in Derry, New Hampshire, on 18 November 1923.", "Łódź is big", ""]


def test_states_match_transformers(published):
    name, backbone, description = published
    batch = transformers.AutoTokenizer.from_pretrained(name)(
        TEXTS, padding=True, return_tensors="pt"
    )
    kind = transformers.T5EncoderModel if "t5" in name else transformers.AutoModel
    with torch.no_grad():
        expected = kind.from_pretrained(name)(**batch).last_hidden_state.numpy()
    start = int(description["start_id"] is not None)
    real = batch["attention_mask"].numpy()[:, start + 1 :] > 0
    ids = batch["input_ids"].numpy()[:, start:-1] * real
    encoder = PretrainedEncoder.of(backbone, description)
    states = compiled(lambda ids: encoder(encoder.embed(ids), ids != 0), encoder, varying=True)(ids)
    expected = expected[:, start:-1] * real[..., None]
    np.testing.assert_allclose(states, expected, atol=1e-4)


def rows(encode, words):
    ids = np.array(encode(np.array(words, object)))
    assert ids.dtype == "int32" and len(ids) == len(words) and ids.shape[1] >= 1
    return [np.trim_zeros(row, "b").tolist() for row in ids]


@pytest.fixture(scope="module")
def ours(published):
    """In NumPy, and in a graph that is traced once for any input."""
    description = json.loads(json.dumps(published[2]))
    in_numpy, in_graph = (
        subword_tokenizer(description, o()).encode for o in (StringOps, TFStringOps)
    )
    in_graph = tf.function(in_graph, [tf.TensorSpec([None], tf.string)], autograph=False)
    return [functools.partial(rows, encode) for encode in (in_numpy, in_graph)]


@pytest.fixture(scope="module")
def theirs(published):
    name, _, description = published
    backend = transformers.AutoTokenizer.from_pretrained(name).backend_tokenizer
    backend.no_padding()
    if description["kind"] != "unigram":
        return lambda word: backend.encode(word, add_special_tokens=False).ids

    def encode(word):
        # Its pre-tokenizer would put a space before every word.
        normal = regex.sub(" +", "▁", backend.normalizer.normalize_str(word).rstrip(" "))
        return [token.id for token in backend.model.tokenize(normal)]

    return encode


LETTERS = [
    *"aeinrsthABİΣσ0019..,-)#%'   éłęß北한ガйﬁ²½…™´≠Ｗ😀कि\u200b\u0301\ue000",
    "the",
    "ing",
    "st",
]
texts = st.lists(st.sampled_from(LETTERS), max_size=30).map("".join)


@given(st.lists(texts, min_size=1, max_size=10))
@example([""])
@example([*TEXTS, "Wałęsa's U.S. [CLS] <s> ##s (1,000.5 km²) ΟΔΟΣ antidisestablishmentarianism"])
def test_tokens_match_transformers_in_numpy_and_in_a_graph(ours, theirs, batch):
    batch = np.array([unicodedata.normalize("NFC", text) for text in batch], object)
    words = tokenize(StringOps(), batch).words.tolist()
    for encode in ours:
        assert dict(zip(words, encode(words), strict=True)) == {w: theirs(w) for w in words}


@pytest.mark.slow
def test_every_token_as_a_word_matches_transformers(published, ours, theirs):
    """A word that is a token is looked up, without a search."""
    description = published[2]
    tokens = description.get("spellings") or [t.replace("Ġ", " ") for t in description["tokens"]]
    words = [token for token in tokens if regex.fullmatch(r" ?[\p{L}0-9]{1,16}", token)]
    found = [row for start in range(0, len(words), 5000) for row in ours[1](words[start:][:5000])]
    assert [w for w, ids in zip(words, found, strict=True) if ids != theirs(w)] == []


def test_only_the_start_of_an_absurd_word_is_read(ours, theirs):
    words = [" " + "ab" * 500_000, "\ufdfa" * 100_000, " " + "A." * 100_000]
    for encode in ours:
        found = encode(words)
        assert found[0] == theirs(words[0][:MAX_LETTERS])
        assert all(0 < len(row) <= 2 * MAX_LETTERS for row in found)
        assert encode([]) == []


@pytest.mark.slow
def test_words_to_states_export_with_stock_ops(published, tmp_path):
    encoder = PretrainedEncoder.of(*published[1:], depth=1)

    def read(words, tokenizer):
        ids = tokenizer.encode(words)
        return encoder(encoder.embed(ids), ids != 0)

    module, in_graph = tf.Module(), subword_tokenizer(published[2], str_ops := TFStringOps())
    module.state = [variable.value for variable in encoder.variables], str_ops.tables
    spec = tf.TensorSpec([None], tf.string)
    module.read = tf.function(lambda words: read(words, in_graph), [spec], autograph=False)
    require_stock_ops(module.read.get_concrete_function().graph.as_graph_def(), "read")
    tf.saved_model.save(module, str(tmp_path))
    words = np.array([" Wałęsa", " the", ""], object)
    expected = read(words, subword_tokenizer(published[2], StringOps()))
    loaded = tf.saved_model.load(str(tmp_path))
    np.testing.assert_allclose(loaded.read(words), expected, atol=1e-4)
