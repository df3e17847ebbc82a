"""Folders that `transformers` and KerasHub save, and ones that cannot be used."""

import json
import shutil

import numpy as np
import pytest

from cyclekeras.errors import InputError
from cyclekeras.graph_text.preprocessing.string_ops import StringOps
from cyclekeras.graph_text.pretrained.checkpoints import load_encoder
from cyclekeras.graph_text.pretrained.encoder import PretrainedEncoder
from cyclekeras.graph_text.pretrained.tokenizers import subword_tokenizer

torch, transformers = pytest.importorskip("torch"), pytest.importorskip("transformers")

TOKENS = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "read", "##s", "."]
SIZES = {"vocab_size": 8, "hidden_size": 8, "intermediate_size": 12, "num_attention_heads": 2}


def save(folder, config, kind=transformers.AutoModel):
    torch.manual_seed(0)
    model = kind.from_config(config).eval()
    for weight in model.parameters():
        torch.nn.init.normal_(weight, std=0.5)
    model.save_pretrained(folder)
    transformers.BertTokenizer({t: n for n, t in enumerate(TOKENS)}).save_pretrained(folder)
    return model.base_model


def encode(description, *words):
    return subword_tokenizer(description, StringOps()).encode(np.array(words, object)).tolist()


@pytest.mark.parametrize(
    ("config", "kind"),
    [
        (transformers.BertConfig(**SIZES, num_hidden_layers=1), "AutoModelForTokenClassification"),
        (
            transformers.RobertaConfig(**SIZES, num_hidden_layers=1, layer_norm_eps=1e-5),
            "AutoModel",
        ),
    ],
    ids=["a task's BERT without a pooler", "a bare RoBERTa"],
)
def test_what_transformers_saves_gives_its_states(tmp_path, config, kind):
    with torch.no_grad():
        model = save(tmp_path, config, getattr(transformers, kind))
        expected = model(torch.tensor([[2, 5, 6, 7, 3]])).last_hidden_state[:, 1:-1]
    encoder, ids = PretrainedEncoder.of(*load_encoder(str(tmp_path))), np.array([[5, 6, 7]])
    np.testing.assert_allclose(encoder(encoder.embed(ids), ids != 0), expected.numpy(), atol=1e-5)


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    save(
        folder := tmp_path_factory.mktemp("saved"),
        transformers.BertConfig(**SIZES, num_hidden_layers=1),
    )
    return folder


def test_an_old_folder_has_only_a_list_of_tokens(tmp_path, saved):
    folder = shutil.copytree(saved, tmp_path / "old")
    (folder / "tokenizer.json").unlink()
    (folder / "vocab.txt").write_text("\n".join(TOKENS) + "\n")
    assert encode(load_encoder(str(folder))[1], " Réads", "", "reader") == [[5, 6], [0, 0], [1, 0]]


@pytest.mark.parametrize(
    ("name", "change", "message"),
    [
        ("config.json", {"model_type": "gpt2"}, "has the model type gpt2, but"),
        ("config.json", {"hidden_act": "relu"}, "has hidden_act relu"),
        ("config.json", {"layer_norm_eps": 0.1}, "has layer_norm_eps 0.1"),
        ("config.json", {"intermediate_size": 13}, "does not fit config.json"),
        ("config.json", {"num_hidden_layers": 2}, "has no weight encoder.layer.1"),
        ("model.safetensors", None, "damaged"),
        ("tokenizer.json", {"model": {"type": "WordLevel"}}, "none of the tokenizers"),
    ],
)
def test_a_checkpoint_that_would_go_wrong_is_refused(tmp_path, saved, name, change, message):
    path = shutil.copytree(saved, tmp_path / "bert") / name
    path.write_text(json.dumps(json.loads(path.read_text("utf-8")) | change) if change else "cut")
    with pytest.raises(InputError, match=message):
        load_encoder(str(path.parent))


def test_a_tokenizer_must_fit_the_embeddings(tmp_path):
    save(tmp_path, transformers.BertConfig(**SIZES | {"vocab_size": 7}, num_hidden_layers=1))
    with pytest.raises(InputError, match="more tokens than the model has embeddings"):
        load_encoder(str(tmp_path))


def test_pickled_weights_are_not_read(tmp_path, saved):
    folder = shutil.copytree(saved, tmp_path / "bert")
    (folder / "model.safetensors").rename(folder / "pytorch_model.bin")
    with pytest.raises(InputError, match=r"lacks model\.safetensors"):
        load_encoder(str(folder))


def test_a_preset_gives_its_backbones_states_and_its_tokens(tmp_path):
    from keras_hub import models

    backbone, ids = models.BertBackbone(8, 1, 2, 8, 12), np.array([[2, 5, 6, 7, 3]])
    backbone.save_to_preset(tmp_path)
    models.BertTokenizer(TOKENS, lowercase=True).save_to_preset(tmp_path)
    expected = backbone({"token_ids": ids, "segment_ids": 0 * ids, "padding_mask": ids})
    loaded, description = load_encoder(str(tmp_path))
    encoder, ids = PretrainedEncoder.of(loaded, description), ids[:, 1:-1]
    found = encoder(encoder.embed(ids), ids != 0)
    np.testing.assert_allclose(found, expected["sequence_output"][:, 1:-1], atol=1e-5)
    assert encode(description, " Reads") == [[5, 6]]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("kind", "name", "files"),
    [
        ("Roberta", "FacebookAI/roberta-base", ["vocab.json", "merges.txt"]),
        ("XLMRoberta", "FacebookAI/xlm-roberta-base", ["sentencepiece.bpe.model"]),
        ("T5", "google-t5/t5-small", ["spiece.model"]),
    ],
)
def test_other_presets_give_their_tokens(tmp_path, kind, name, files):
    from huggingface_hub import snapshot_download
    from keras_hub import models

    folder = snapshot_download(name, allow_patterns=files, max_workers=1)
    getattr(models, f"{kind}Tokenizer")(*(f"{folder}/{f}" for f in files)).save_to_preset(tmp_path)
    getattr(models, f"{kind}Backbone")(8, 1, 2, 8, 12).save_to_preset(tmp_path)
    words, theirs = [" the", " Wałęsa", " 😀"], transformers.AutoTokenizer.from_pretrained(name)
    found = [np.trim_zeros(row) for row in encode(load_encoder(str(tmp_path))[1], *words)]
    assert found == theirs(words, add_special_tokens=False)["input_ids"]


@pytest.mark.slow
def test_a_cached_model_loads_with_no_network_and_its_libraries_wait_for_it(new_process):
    load_encoder(name := "sentence-transformers/all-MiniLM-L6-v2")
    code = """
import sys, cyclekeras as ck
from cyclekeras.graph_text.pretrained import checkpoints, encoder, tokenizers
ck.layers, ck.models
# Keras itself imports the lazy top level of huggingface_hub.
print({"keras_hub", "huggingface_hub.hf_api", "safetensors", "sentencepiece"} & {*sys.modules})
network = "socket.connect", "socket.getaddrinfo"
sys.addaudithook(lambda event, _: event in network and print(event))
checkpoints.load_encoder(sys.argv[1])
"""
    assert new_process(code, name) == "set()\n"
