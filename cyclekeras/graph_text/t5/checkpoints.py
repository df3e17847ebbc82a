"""Pretrained T5 weights and pieces: from Hugging Face, a folder or a KerasHub preset."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import keras

from cyclekeras.errors import InputError
from cyclekeras.extras import require
from cyclekeras.graph_text.t5.tokenizer import FIRST_PIECE, Pieces
from cyclekeras.graph_text.t5.transformer import building_backbone

_FILES = ["config.json", "model*.safetensors", "spiece.model"]
_GELU = "keras_hub>gelu_approximate"
# What `T5Backbone` takes for granted.
_FIXED = {"relative_attention_num_buckets": 32, "relative_attention_max_distance": 128}
_PROJECTORS = {"q": "query", "k": "key", "v": "value", "o": "output"}


@building_backbone()
def load_t5(source: str) -> tuple[keras.Model, Pieces]:
    """A `keras_hub.models.T5Backbone`, and its pieces.

    Args:
        source: A Hugging Face name such as `google-t5/t5-small`, a folder with the files of such a
            model, or a KerasHub preset: a name such as `t5_small_multi`, an address or a folder.
    """
    models = require("keras_hub", "t5").models
    folder = Path(source)
    if source in models.T5Backbone.presets or "://" in source or any(folder.glob("metadata.json")):
        backbone = models.T5Backbone.from_preset(source, dtype="float32")
        return backbone, _pieces(models.T5Tokenizer.from_preset(source).proto)
    folder = folder if folder.is_dir() else _download(source)
    if missing := [pattern for pattern in _FILES if not any(folder.glob(pattern))]:
        raise InputError(f"is no T5 checkpoint: it lacks {' and '.join(missing)}", source)
    backbone = models.T5Backbone(**_arguments(folder / "config.json"), dtype="float32")
    read = require("safetensors.numpy", "t5").load_file
    weights = {k: v for path in folder.glob(_FILES[1]) for k, v in read(path).items()}
    for variable, name, transposed in _layout(backbone):
        if (value := weights.get(f"{name}.weight")) is None:
            raise InputError(f"has no weight {name}", source)
        variable.assign(value.T if transposed else value)
    return backbone, _pieces((folder / "spiece.model").read_bytes())


def _download(name: str) -> Path:
    hub = require("huggingface_hub", "t5")
    try:
        return Path(hub.snapshot_download(name, allow_patterns=_FILES))
    except (OSError, ValueError) as error:
        raise InputError(
            "is no folder and no KerasHub preset, and could not be fetched from Hugging Face: "
            f"{str(error).splitlines()[0]}",
            name,
        ) from None


def _arguments(path: Path) -> dict[str, Any]:
    config = json.loads(path.read_text("utf-8"))
    feed_forward = config.get("feed_forward_proj", "relu")
    if config.get("model_type") != "t5" or feed_forward not in ("relu", "gated-gelu"):
        raise InputError("describes no T5 with relu or gated-gelu layers", path)
    for name, value in (_FIXED | {"num_decoder_layers": config["num_layers"]}).items():
        if config.get(name, value) != value:
            raise InputError(f"has {name} {config[name]}, but KerasHub's T5 needs {value}", path)
    gated = feed_forward == "gated-gelu"
    tied = config.get("tie_word_embeddings", True) and config.get("scale_decoder_outputs", True)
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
        "tie_embedding_weights": tied,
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


def _pieces(proto: bytes) -> Pieces:
    model = require("sentencepiece", "t5").SentencePieceProcessor(model_proto=proto)
    ids = range(FIRST_PIECE, len(model))
    return Pieces(
        [model.id_to_piece(i).replace("▁", " ") for i in ids], [model.get_score(i) for i in ids]
    )
