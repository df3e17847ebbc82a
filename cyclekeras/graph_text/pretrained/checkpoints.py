"""Pretrained encoders: from Hugging Face, a folder or a KerasHub preset.

KerasHub's converters are not used: BERT's needs a pooler, RoBERTa's needs a task model's prefix
and drops the segment embedding, and neither refuses a config that it cannot follow.
"""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import keras

from cyclekeras.errors import InputError
from cyclekeras.graph_text.pretrained import bert
from cyclekeras.graph_text.pretrained.descriptions import (
    describe_file,
    describe_preset,
    describe_t5,
)
from cyclekeras.graph_text.pretrained.files import (
    Weights,
    find_files,
    is_preset,
    read_json,
    reading,
)
from cyclekeras.graph_text.pretrained.t5_encoder import T5EncoderBackbone
from cyclekeras.graph_text.t5.checkpoints import from_sentencepiece, load_t5
from cyclekeras.graph_text.t5.tokenizer import FIRST_SUBWORD
from cyclekeras.graph_text.t5.transformer import building_backbone

_KNOWN = "but an encoder must be a BERT, RoBERTa, XLM-R or T5"
# What KerasHub's backbones take for granted.
_FIXED = {"hidden_act": "gelu", "position_embedding_type": "absolute", "is_decoder": False}
# The checkpoint's names for the parts of a `bert.Block`.
_PARTS = [
    *("attention.self.query", "attention.self.key", "attention.self.value"),
    *("attention.output.dense", "attention.output.LayerNorm"),
    *("intermediate.dense", "output.dense", "output.LayerNorm"),
]


def load_encoder(source: str) -> tuple[keras.Model, dict[str, Any]]:
    """A BERT, RoBERTa, XLM-R or T5 encoder as a float32 backbone, and its tokenizer as JSON.

    Args:
        source: A Hugging Face name such as `sentence-transformers/all-MiniLM-L6-v2`, a folder that
            `transformers` saved a model and its tokenizer in, or a KerasHub preset.

    Example, on a tiny untrained preset:

        >>> import keras_hub
        >>> from cyclekeras.graph_text.pretrained.checkpoints import load_encoder
        >>> tokens = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "read", "##s"]
        >>> keras_hub.models.BertTokenizer(tokens).save_to_preset("tiny")
        >>> keras_hub.models.BertBackbone(7, 1, 2, 8, 16).save_to_preset("tiny")
        >>> backbone, description = load_encoder("tiny")
        >>> backbone.hidden_dim, description["kind"], description["start_id"]
        (8, 'wordpiece', 2)
    """
    if is_preset(source):
        return _load_preset(source)
    config, weights, tokenizer = find_files(source, ["tokenizer.json", "vocab.txt", "spiece.model"])
    with reading(source):
        kind = read_json(config).get("model_type")
        if kind in ("t5", "mt5"):
            whole, subwords = load_t5(source)
            return T5EncoderBackbone.of(whole), describe_t5(subwords)
        if kind not in ("bert", "roberta", "xlm-roberta"):
            raise InputError(f"has the model type {kind}, {_KNOWN}", source)
        description = describe_file(tokenizer)
        backbone = _backbone(config, weights)
    size = len(description.get("tokens", ())) or FIRST_SUBWORD + len(description["spellings"])
    if size > backbone.vocabulary_size:
        raise InputError("has a tokenizer with more tokens than the model has embeddings", source)
    return backbone, description


@building_backbone()
def _load_preset(source: str) -> tuple[keras.Model, dict[str, Any]]:
    from keras_hub import models, tokenizers

    try:
        backbone = models.Backbone.from_preset(source, dtype="float32")
        known = isinstance(
            backbone, models.BertBackbone | models.RobertaBackbone | models.T5Backbone
        )
        tokenizer = tokenizers.Tokenizer.from_preset(source) if known else None
    except (OSError, ValueError) as error:
        raise InputError(f"is no preset that KerasHub can load: {error}", source) from None
    if tokenizer is None:
        raise InputError(f"holds a {type(backbone).__name__}, {_KNOWN}", source)
    if isinstance(backbone, models.T5Backbone):
        return T5EncoderBackbone.of(backbone), describe_t5(
            from_sentencepiece(tokenizer.proto, source)
        )
    return backbone, describe_preset(tokenizer, source)


def _backbone(config_path: Path, weights_path: Path) -> keras.Model:
    from keras_hub.models import BertBackbone, RobertaBackbone

    config = read_json(config_path)
    for name, value in _FIXED.items():
        if config.get(name, value) != value:
            raise InputError(f"has {name} {config[name]}, but only {value} can be run", config_path)
    # The two do the same arithmetic, each with a fixed epsilon.
    epsilon = config.get("layer_norm_eps", 1e-12)
    if (kind := {1e-12: BertBackbone, 1e-5: RobertaBackbone}.get(epsilon)) is None:
        raise InputError(f"has layer_norm_eps {epsilon}, and not 1e-12 or 1e-5", config_path)
    # RoBERTa counts positions from after its padding id.
    first = 0 if config["model_type"] == "bert" else config.get("pad_token_id", 1) + 1
    sizes = ("vocab_size", "num_hidden_layers", "num_attention_heads", "hidden_size")
    backbone = kind(
        *(config[name] for name in (*sizes, "intermediate_size")),
        max_sequence_length=config["max_position_embeddings"] - first,
        dtype="float32",
    )
    weights = Weights(weights_path)
    weights.tensors = {_plain(name): tensor for name, tensor in weights.tensors.items()}
    # Every token is of the first segment, so its embedding joins those of the positions.
    name = "embeddings.position_embeddings.weight"
    weights.tensors[name] = (
        weights[name][first:] + weights["embeddings.token_type_embeddings.weight"][0]
    )
    weights.assign(bert.position_embedding(backbone).position_embeddings, name)
    if kind is BertBackbone:
        segments = backbone.segment_embedding.embeddings
        segments.assign(keras.ops.zeros(segments.shape))
    weights.assign(backbone.token_embedding.embeddings, "embeddings.word_embeddings.weight")
    for layer, name in _layout(backbone):
        weight, bias = layer.weights
        weights.assign(weight, f"{name}.weight", transposed=True)
        weights.assign(bias, f"{name}.bias")
    return backbone


def _plain(name: str) -> str:
    """A weight's name without a task model's prefix, or the first BERT's words."""
    name = re.sub(r"^(bert|roberta)\.", "", name)
    return name.replace("Norm.gamma", "Norm.weight").replace("Norm.beta", "Norm.bias")


def _layout(backbone: keras.Model) -> Iterator[tuple[keras.Layer, str]]:
    """Each layer that has a weight and a bias, and its name in the checkpoint."""
    yield backbone.embeddings_layer_norm, "embeddings.LayerNorm"
    for number, layer in enumerate(backbone.transformer_layers):
        for part, name in zip(bert.Block.of(layer), _PARTS, strict=True):
            yield part, f"encoder.layer.{number}.{name}"
