import json
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from keras import ops

import cyclekeras as ck
from cyclekeras.errors import InputError
from cyclekeras.graph_text.preprocessing.string_ops import StringOps
from cyclekeras.graph_text.t5.tokenizer import UNKNOWN_PIECE, UnigramTokenizer
from cyclekeras.graph_text.t5.transformer import T5


@pytest.mark.parametrize(
    "name",
    [
        "google-t5/t5-small",
        "google/flan-t5-small",
        pytest.param("google-t5/t5-base", marks=pytest.mark.slow),
    ],
)
def test_logits_match_transformers(name):
    torch, transformers = pytest.importorskip("torch"), pytest.importorskip("transformers")
    rng = np.random.default_rng(0)
    source, target = rng.integers(3, 5000, (2, 140)), rng.integers(3, 5000, (2, 20))
    source[1, 9:], target[:, 0] = 0, 0
    reference = transformers.T5ForConditionalGeneration.from_pretrained(name)
    with torch.no_grad():
        expected = reference(*map(torch.tensor, (source, source != 0, target))).logits.numpy()

    t5 = T5(ck.models.load_t5(name)[0])
    states = t5.decoder(t5.encode(t5.embed(source), source != 0), source != 0)(t5.embed(target))
    logits = ops.matmul(states, ops.transpose(t5.output_vectors(np.arange(expected.shape[-1]))))
    np.testing.assert_allclose(logits, expected, atol=1e-3)


def test_cached_steps_of_reordered_beams_match_the_backbone(tiny_t5):
    backbone = ck.models.load_t5(tiny_t5)[0]
    t5, rng, beams, steps = T5(backbone), np.random.default_rng(0), 3, 5
    source = np.array([[5, 9, 7, 0], [8, 8, 3, 4]])
    decoder = t5.decoder(t5.encode(t5.embed(source), source != 0), source != 0)
    lineage, cache = decoder.start(steps + 2, beams)
    lineage, texts = np.stack([lineage] * beams, axis=1), np.zeros((2, beams, 0), int)
    for position in range(steps):
        parents, last = rng.integers(beams, size=(2, beams, 1)), rng.integers(250, size=(2, beams))
        lineage, texts = (np.take_along_axis(np.array(x), parents, 1) for x in (lineage, texts))
        texts = np.concatenate([texts, last[..., None]], axis=-1)
        states, lineage, cache = decoder.step(t5.embed(last), position, ops.array(lineage), cache)

    source, texts = source.repeat(beams, axis=0), texts.reshape(-1, steps)
    inputs = {"encoder_token_ids": source, "encoder_padding_mask": source != 0}
    inputs |= {"decoder_token_ids": texts, "decoder_padding_mask": np.ones_like(texts)}
    expected = backbone(inputs)["decoder_sequence_output"][:, -1]
    np.testing.assert_allclose(np.reshape(states, expected.shape), expected, atol=1e-4)


@pytest.fixture(scope="module")
def tokenizers():
    import huggingface_hub
    import sentencepiece

    from cyclekeras.graph_text.t5.checkpoints import _pieces

    proto = Path(huggingface_hub.hf_hub_download("google-t5/t5-small", "spiece.model")).read_bytes()
    return UnigramTokenizer(_pieces(proto), StringOps()), sentencepiece.SentencePieceProcessor(
        model_proto=proto
    )


@given(st.lists(st.text("aeinrstAB19.é", min_size=1, max_size=25), min_size=1, max_size=6))
def test_words_are_cut_as_well_as_sentencepiece_cuts_them(tokenizers, words):
    ours, theirs = tokenizers
    for word, row in zip(
        words, ours.cut(StringOps().strings([f" {w}" for w in words])), strict=True
    ):
        ids = row[row > 0].tolist()
        assert theirs.decode(ids) == word
        score = sum(map(theirs.get_score, theirs.encode(word)))
        assert sum(map(theirs.get_score, ids)) == pytest.approx(score, abs=0.01)


def test_an_unknown_character_is_one_unknown_piece(tokenizers):
    ours, theirs = tokenizers
    [row, empty] = ours.cut(StringOps().strings([" Wałęsa", ""]))
    assert row.tolist() == [*theirs.encode("Wa"), UNKNOWN_PIECE, UNKNOWN_PIECE, 7, 9]
    assert not empty.any()


def test_folders_that_hold_no_t5_are_refused(tmp_path):
    (tmp_path / "config.json").write_text(json.dumps({"model_type": "bert"}))
    with pytest.raises(InputError, match=r"lacks model\*.safetensors and spiece.model"):
        ck.models.load_t5(str(tmp_path))
    (tmp_path / "model.safetensors").touch()
    (tmp_path / "spiece.model").touch()
    with pytest.raises(InputError, match="describes no T5"):
        ck.models.load_t5(str(tmp_path))
    with pytest.raises(InputError, match="is no folder and no KerasHub preset"):
        ck.models.load_t5(str(tmp_path / "missing"))
