"""Checkpoints, as published and as `transformers` saves them, against `transformers`."""

import json
import shutil

import numpy as np
import pytest
from keras import ops

import cyclekeras as ck
from cyclekeras.errors import InputError
from cyclekeras.graph_text.preprocessing.string_ops import StringOps
from cyclekeras.graph_text.preprocessing.vocabulary import END
from cyclekeras.graph_text.t5.tokenizer import UnigramTokenizer

torch, transformers = pytest.importorskip("torch"), pytest.importorskip("transformers")

GATED = {"feed_forward_proj": "gated-gelu"}
UNTIED = {"tie_word_embeddings": False}


def inputs(tokens, length):
    rng = np.random.default_rng(0)
    source, target = rng.integers(3, tokens, (2, length)), rng.integers(3, tokens, (2, 20))
    source[1, 9:], target[:, 0] = 0, 0
    # At the end token, Flan-T5's activations pass float16's range.
    source[1, 8] = END
    return source, target


def our_logits(backbone, source, target, dtype="float32"):
    t5 = ck.layers.T5(backbone, dtype=dtype)
    states = t5.decoder(t5.encode(t5.embed(source), source != 0), source != 0)(t5.embed(target))
    return ops.matmul(states, ops.transpose(t5.output_vectors(np.arange(backbone.vocabulary_size))))


def their_logits(name, source, target):
    model = transformers.AutoModelForSeq2SeqLM.from_pretrained(name, dtype=torch.float32)
    with torch.no_grad():
        return model(*map(torch.tensor, (source, source != 0, target))).logits.numpy()


@pytest.mark.parametrize(
    "name",
    [
        "google-t5/t5-small",
        "google/flan-t5-small",
        pytest.param("google-t5/t5-base", marks=pytest.mark.slow),
    ],
)
def test_logits_match_transformers_also_in_float16(name):
    backbone, (source, target) = ck.models.load_t5(name)[0], inputs(5000, 140)
    expected = their_logits(name, source, target)
    np.testing.assert_allclose(our_logits(backbone, source, target), expected, atol=1e-3)
    # A CPU is slow in float16, so this takes the short row alone.
    half = our_logits(backbone, source[1:, :10], target[1:, :6], "mixed_float16")
    np.testing.assert_allclose(half, expected[1:, :6], atol=0.2)


@pytest.fixture(scope="module")
def tokenizer(tiny_t5, tmp_path_factory):
    folder = tmp_path_factory.mktemp("tokenizer")
    shutil.copy(f"{tiny_t5}/assets/tokenizer/vocabulary.spm", folder / "spiece.model")
    return transformers.T5Tokenizer.from_pretrained(folder, extra_ids=4)


def save(folder, tokenizer, kind="T5", own_head=False, dtype="float32", shard="1GB", **settings):
    torch.manual_seed(0)
    sizes = {"vocab_size": 256, "d_model": 16, "d_kv": 4, "d_ff": 24, "num_heads": 2}
    config = getattr(transformers, f"{kind}Config")(**sizes, num_layers=1, **settings)
    model = transformers.AutoModelForSeq2SeqLM.from_config(config)
    if own_head:
        model.lm_head.weight = torch.nn.Parameter(torch.randn(256, 16))
    model.to(getattr(torch, dtype)).save_pretrained(folder, max_shard_size=shard)
    tokenizer.save_pretrained(folder)
    return folder


@pytest.mark.parametrize(
    "options",
    [
        pytest.param({"dtype": "float16"}, id="tied"),
        pytest.param({"own_head": True}, id="scaled with its own head"),
        pytest.param(GATED | UNTIED, id="v1.1 with a tied head"),
        pytest.param(
            GATED | UNTIED | {"own_head": True, "dtype": "bfloat16", "shard": "10KB"},
            id="v1.1 in shards of bfloat16",
        ),
        pytest.param({"kind": "MT5"}, id="mT5 with a tied head"),
        pytest.param({"kind": "MT5", "own_head": True}, id="mT5"),
    ],
)
def test_what_transformers_saves_gives_its_logits_and_tokens(tmp_path, tokenizer, options):
    save(tmp_path, tokenizer, **options)
    assert not (tmp_path / "spiece.model").exists()
    assert (tmp_path / "model.safetensors.index.json").exists() == ("shard" in options)
    (backbone, subwords), batch = ck.models.load_t5(str(tmp_path)), inputs(256, 12)
    expected = their_logits(tmp_path, *batch)
    np.testing.assert_allclose(our_logits(backbone, *batch), expected, atol=1e-4)
    text = "ＭS Ada carries ﬁsh (from Łódź)."
    [ids] = UnigramTokenizer(subwords, StringOps()).tokenize(np.array([text], object))
    assert ids.tolist() == tokenizer.encode(text, add_special_tokens=False)


@pytest.fixture(scope="module")
def saved(tmp_path_factory, tokenizer):
    return save(tmp_path_factory.mktemp("saved"), tokenizer)


@pytest.mark.parametrize(
    ("name", "change", "message"),
    [
        ("config.json", {"model_type": "bert"}, "describes no T5"),
        ("config.json", {"num_decoder_layers": 3}, "has num_decoder_layers 3"),
        ("config.json", {"d_ff": 25}, "does not fit config.json"),
        ("config.json", GATED, "has no weight .*wi_0"),
        ("config.json", None, "damaged"),
        ("model.safetensors", None, "damaged"),
        ("spiece.model", None, "damaged"),
        ("tokenizer.json", {"model": {"type": "BPE"}}, "no unigram tokenizer"),
        ("tokenizer.json", {"normalizer": {"type": "Lowercase"}}, "normalises with Lowercase"),
    ],
)
def test_a_checkpoint_that_would_go_wrong_is_refused(tmp_path, saved, name, change, message):
    path = shutil.copytree(saved, tmp_path / "t5") / name
    path.write_text(json.dumps(json.loads(path.read_text("utf-8")) | change) if change else "cut")
    with pytest.raises(InputError, match=message):
        ck.models.load_t5(str(path.parent))


def test_folders_that_hold_no_t5_are_refused(tmp_path):
    (tmp_path / "config.json").touch()
    with pytest.raises(InputError, match=r"lacks model.safetensors or .* and spiece.model or"):
        ck.models.load_t5(str(tmp_path))
    with pytest.raises(InputError, match="is no folder and no KerasHub preset"):
        ck.models.load_t5(str(tmp_path / "missing"))
