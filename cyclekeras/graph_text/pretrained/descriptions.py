"""A checkpoint's tokenizer as plain JSON, which a saved model keeps and `subword_tokenizer` runs.

Each has a `kind`, the `start_id` and `end_id` that go around a text (None if there is none), and
what the tokenizer of that kind reads.
"""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import keras

from cyclekeras.errors import InputError
from cyclekeras.graph_text.preprocessing.vocabulary import END
from cyclekeras.graph_text.pretrained.byte_pairs import BYTES
from cyclekeras.graph_text.pretrained.files import read_json
from cyclekeras.graph_text.pretrained.unigram import split_ids
from cyclekeras.graph_text.t5.checkpoints import from_sentencepiece, from_unigram_json
from cyclekeras.graph_text.t5.tokenizer import UNKNOWN, SubwordVocabulary

type Description = dict[str, Any]

_OTHER = "has none of the tokenizers of BERT, RoBERTa and XLM-R"
_XLM_SPECIAL = ["<s>", "<pad>", "</s>", "<unk>"]


def describe_file(path: Path) -> Description:
    """From `tokenizer.json`, or from BERT's `vocab.txt`."""
    if path.suffix == ".txt":
        settings = read_json(path.with_name("tokenizer_config.json"))
        tokens = path.read_text("utf-8").removesuffix("\n").split("\n")
        lowercase, chinese = (
            settings.get(k, True) for k in ("do_lower_case", "tokenize_chinese_chars")
        )
        return _word_piece(tokens, lowercase, settings.get("strip_accents"), chinese)
    tokenizer = read_json(path)
    model, normaliser = tokenizer["model"], tokenizer.get("normalizer") or {}
    # Older files do not name the model's type.
    if "unk_id" in model and [token for token, _ in model["vocab"][:4]] == _XLM_SPECIAL:
        return _xlm(from_unigram_json(tokenizer, path))
    if normaliser.get("type") == "BertNormalizer" and "max_input_chars_per_word" in model:
        settings = (normaliser[k] for k in ("lowercase", "strip_accents", "handle_chinese_chars"))
        return _word_piece(_by_id(model["vocab"]), *settings)
    if "merges" in model and not normaliser and BYTES.keys() <= model["vocab"].keys():
        return _byte_pairs(_by_id(model["vocab"]), model["merges"])
    raise InputError(_OTHER, path)


def describe_preset(tokenizer: keras.Layer, source: str) -> Description:
    """From a KerasHub tokenizer."""
    from keras_hub import models

    if isinstance(tokenizer, models.BertTokenizer):
        # Its presets name only `lowercase`, which in BERT also strips accents.
        return _word_piece(
            tokenizer.get_vocabulary(), tokenizer.lowercase, tokenizer.strip_accents or None
        )
    if isinstance(tokenizer, models.RobertaTokenizer):
        return _byte_pairs(_by_id(tokenizer.vocabulary), tokenizer.merges)
    if isinstance(tokenizer, models.XLMRobertaTokenizer):
        own = from_sentencepiece(tokenizer.proto, source, special=(2, 0))
        # XLM-R has one more special token than its SentencePiece model.
        return _xlm(SubwordVocabulary(["", *own.spellings], [0.0, *own.scores], own.character_map))
    raise InputError(_OTHER, source)


def describe_t5(subwords: SubwordVocabulary) -> Description:
    return {
        "kind": "unigram",
        "start_id": None,
        "end_id": END,
        "unknown_id": UNKNOWN,
        "split_ids": split_ids(subwords),
        "spellings": subwords.spellings,
        "scores": subwords.scores,
        "character_map": subwords.character_map,
    }


def _xlm(subwords: SubwordVocabulary) -> Description:
    return describe_t5(subwords) | {"start_id": 0, "end_id": 2, "unknown_id": 3}


def _word_piece(
    tokens: Sequence[str], lowercase: bool, strip_accents: bool | None, split_chinese: bool = True
) -> Description:
    ids = {token: number for number, token in enumerate(tokens)}
    if ids["[UNK]"] == 0:
        raise InputError("the tokenizer's first token is [UNK], but id 0 has to mean padding")
    return {
        "kind": "wordpiece",
        "start_id": ids["[CLS]"],
        "end_id": ids["[SEP]"],
        "unknown_id": ids["[UNK]"],
        "tokens": [*map(str, tokens)],
        "lowercase": lowercase,
        "strip_accents": lowercase if strip_accents is None else strip_accents,
        "split_chinese": split_chinese,
    }


def _byte_pairs(tokens: list[str], merges: Sequence[str | Sequence[str]]) -> Description:
    ids = {token: number for number, token in enumerate(tokens)}
    pairs = (merge if isinstance(merge, str) else " ".join(merge) for merge in merges)
    return {
        "kind": "bpe",
        "start_id": ids["<s>"],
        "end_id": ids["</s>"],
        "tokens": tokens,
        "merges": [pair for pair in pairs if not pair.startswith("#version")],
    }


def _by_id(ids: Mapping[str, int]) -> list[str]:
    tokens = {number: token for token, number in ids.items()}
    return [tokens.get(number, "") for number in range(max(tokens) + 1)]
