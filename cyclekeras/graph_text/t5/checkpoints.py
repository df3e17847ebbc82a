"""Pretrained T5 weights and tokenizers: from Hugging Face, a folder or a KerasHub preset."""

import base64
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import keras
import numpy as np

from cyclekeras.errors import InputError
from cyclekeras.graph_text.preprocessing.vocabulary import END
from cyclekeras.graph_text.pretrained.files import (
    Weights,
    find_files,
    is_preset,
    read_json,
    reading,
)
from cyclekeras.graph_text.t5.tokenizer import FIRST_SUBWORD, UNKNOWN, SubwordVocabulary
from cyclekeras.graph_text.t5.transformer import building_backbone

_GELU = "keras_hub>gelu_approximate"
# What `T5Backbone` takes for granted.
_FIXED = {"relative_attention_num_buckets": 32, "relative_attention_max_distance": 128}
_OTHER_TOKENIZER = "has no unigram tokenizer whose first tokens are <pad>, </s> and <unk>"
_PROJECTORS = {"q": "query", "k": "key", "v": "value", "o": "output"}


@building_backbone()
def load_t5(source: str) -> tuple[keras.Model, SubwordVocabulary]:
    """A T5, T5 v1.1 or mT5 as a float32 `keras_hub.models.T5Backbone`, and its subword tokens.

    Args:
        source: A Hugging Face name such as `google-t5/t5-small`, a folder that `transformers`
            saved a model and its tokenizer in, or a KerasHub preset: a name such as
            `t5_small_multi`, an address or a folder.

    Example, on a tiny untrained preset:

        >>> import keras_hub, sentencepiece
        >>> sentencepiece.SentencePieceTrainer.train(
        ...     sentence_iterator=iter(["Ann knows Bo."]), model_prefix="tiny", vocab_size=12,
        ...     pad_id=0, eos_id=1, unk_id=2, bos_id=-1, normalization_rule_name="identity",
        ...     minloglevel=2)
        >>> keras_hub.models.T5Tokenizer("tiny.model").save_to_preset("tiny")
        >>> keras_hub.models.T5Backbone(12, 1, 2, 8, 16).save_to_preset("tiny")
        >>> backbone, subwords = ck.models.load_t5("tiny")
        >>> backbone.hidden_dim, sorted(subwords.spellings)
        (8, [' ', '.', 'A', 'B', 'k', 'n', 'o', 's', 'w'])
    """
    from keras_hub.models import T5Backbone, T5Tokenizer

    if is_preset(source):
        backbone = T5Backbone.from_preset(source, dtype="float32")
        return backbone, from_sentencepiece(T5Tokenizer.from_preset(source).proto, source)
    config, weights, tokenizer = find_files(source, ["spiece.model", "tokenizer.json"])
    with reading(source):
        if tokenizer.suffix == ".json":
            subwords = _from_tokenizer_json(tokenizer)
        else:
            subwords = from_sentencepiece(tokenizer.read_bytes(), source)
        return _backbone(config, weights), subwords


def _backbone(config_path: Path, weights_path: Path) -> keras.Model:
    from keras_hub.models import T5Backbone

    config = read_json(config_path)
    arguments, weights = _arguments(config, config_path), Weights(weights_path)
    # `transformers` 5 calls every model tied, so only the weights tell. The first T5 scales its
    # logits, as a tied backbone does; v1.1 and mT5 do not.
    head = weights["lm_head.weight" if "lm_head.weight" in weights.tensors else "shared.weight"]
    scaled = config.get("scale_decoder_outputs", config.get("tie_word_embeddings", True))
    scaled = scaled and config["model_type"] == "t5"
    tied = scaled and np.array_equal(head, weights["shared.weight"])
    head = head * config["d_model"] ** -0.5 if scaled and not tied else head
    weights.tensors["lm_head.weight"] = head
    backbone = T5Backbone(**arguments, tie_embedding_weights=tied, dtype="float32")
    for variable, name, transposed in _layout(backbone):
        weights.assign(variable, f"{name}.weight", transposed)
    return backbone


def _arguments(config: dict[str, Any], path: Path) -> dict[str, Any]:
    feed_forward = config.get("feed_forward_proj", "relu")
    if config.get("model_type") not in ("t5", "mt5") or feed_forward not in ("relu", "gated-gelu"):
        raise InputError("describes no T5 or mT5 with relu or gated-gelu layers", path)
    for name, value in (_FIXED | {"num_decoder_layers": config["num_layers"]}).items():
        if config.get(name) not in (value, None):
            raise InputError(f"has {name} {config[name]}, but KerasHub's T5 needs {value}", path)
    gated = feed_forward == "gated-gelu"
    return {
        "vocabulary_size": config["vocab_size"],
        "num_layers": config["num_layers"],
        "num_heads": config["num_heads"],
        "hidden_dim": config["d_model"],
        "intermediate_dim": config["d_ff"],
        "key_value_dim": config["d_kv"],
        "activation": keras.saving.get_registered_object(_GELU) if gated else "relu",
        "use_gated_activation": gated,
        "layer_norm_epsilon": config["layer_norm_epsilon"],
    }


def _layout(backbone: keras.Model) -> Iterator[tuple[keras.Variable, str, bool]]:
    """Each variable, its name in the checkpoint, and whether it is transposed there."""
    yield backbone.token_embedding.embeddings, "shared", False
    if not backbone.tie_embedding_weights:
        yield backbone.token_embedding.reverse_embeddings, "lm_head", True
    for side in ("encoder", "decoder"):
        layers = getattr(backbone, f"{side}_transformer_layers")
        yield getattr(backbone, f"{side}_layer_norm").weight, f"{side}.final_layer_norm", False
        bias = f"{side}.block.0.layer.0.SelfAttention.relative_attention_bias"
        yield layers[0].self_attention.relative_attention_bias, bias, False
        for number, layer in enumerate(layers):
            yield from _block_layout(layer, f"{side}.block.{number}.layer")


def _block_layout(layer: keras.Layer, prefix: str) -> Iterator[tuple[keras.Variable, str, bool]]:
    wide = {"wi_0": "input", "wi_1": "gate"} if layer.use_gated_activation else {"wi": "input"}
    parts = [(layer.self_attention_layer_norm, layer.self_attention, "SelfAttention", _PROJECTORS)]
    if layer.is_decoder:
        cross = layer.cross_attention_layer_norm, layer.cross_attention
        parts.append((*cross, "EncDecAttention", _PROJECTORS))
    parts.append((layer.layer_norm, layer, "DenseReluDense", wide | {"wo": "output"}))
    for place, (norm, owner, kind, projectors) in enumerate(parts):
        yield norm.weight, f"{prefix}.{place}.layer_norm", False
        for short, name in projectors.items():
            kernel = getattr(owner, f"{name}_projector").kernel
            yield kernel, f"{prefix}.{place}.{kind}.{short}", True


def from_sentencepiece(
    proto: bytes, source: str, special: tuple[int, int] = (END, UNKNOWN)
) -> SubwordVocabulary:
    """The vocabulary of a serialised SentencePiece model with these end and unknown ids."""
    from sentencepiece.sentencepiece_model_pb2 import ModelProto  # type: ignore[attr-defined]

    model = ModelProto.FromString(proto)
    trainer = model.trainer_spec
    if trainer.model_type != trainer.UNIGRAM or (trainer.eos_id, trainer.unk_id) != special:
        raise InputError(_OTHER_TOKENIZER, source)
    tokens = [
        (t.piece if t.type in (t.NORMAL, t.USER_DEFINED) else "", t.score) for t in model.pieces
    ]
    character_map = base64.b64encode(model.normalizer_spec.precompiled_charsmap).decode()
    return _vocabulary(tokens, character_map)


def _from_tokenizer_json(path: Path) -> SubwordVocabulary:
    tokenizer = read_json(path)
    if tokenizer["model"].get("unk_id") != UNKNOWN:
        raise InputError(_OTHER_TOKENIZER, path)
    return from_unigram_json(tokenizer, path)


def from_unigram_json(tokenizer: dict[str, Any], path: Path) -> SubwordVocabulary:
    """The vocabulary in the `tokenizer.json` of a unigram model."""
    normaliser = tokenizer["normalizer"] or {"normalizers": []}
    steps = {step["type"]: step for step in normaliser.get("normalizers", [normaliser])}
    # The other two tidy spaces, as we always do.
    if others := steps.keys() - {"Precompiled", "Strip", "Replace"}:
        raise InputError(f"normalises with {min(others)}, and not as SentencePiece does", path)
    special = {token["content"] for token in tokenizer["added_tokens"] if token["special"]}
    tokens = [("" if t in special else t, score) for t, score in tokenizer["model"]["vocab"]]
    return _vocabulary(tokens, steps.get("Precompiled", {}).get("precompiled_charsmap", ""))


def _vocabulary(tokens: list[tuple[str, float]], character_map: str) -> SubwordVocabulary:
    spellings, scores = zip(*tokens[FIRST_SUBWORD:], strict=True)
    return SubwordVocabulary([s.replace("▁", " ") for s in spellings], [*scores], character_map)
