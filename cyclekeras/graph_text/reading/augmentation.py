"""Changes to labelled texts after which only reading gives the right answer.

A batch of examples has the `Features` of both texts and graphs, with the same entities.
"""

from typing import Any

import numpy as np
from keras import ops

from cyclekeras.backend import Seed, Tensor, split_seed
from cyclekeras.graph_text.preprocessing.features import TRIPLE_FEATURES, Features, map_features
from cyclekeras.graph_text.preprocessing.lexicon import Lexicon
from cyclekeras.graph_text.preprocessing.preprocessor import pointer
from cyclekeras.graph_text.preprocessing.string_ops import compact
from cyclekeras.graph_text.preprocessing.vocabulary import END
from cyclekeras.graph_text.token_ops import chance, draw_from, ended, is_loop, padded_alike, uniform

NAME_FEATURES = ("reader_names", "entity_shapes")

_NAME_TEMPERATURE = 0.05
_SAME_SHAPE_BONUS = 0.1
_LEADING_WORDS = 5


def renamed(examples: Features, vectors: Tensor, rate: float, seed: Seed) -> Features:
    """Give entities the names of similar ones in the batch: the kind stays and the fact is new.

    Args:
        vectors: (rows, entities, width), of length 1, by which names are similar.
    """
    swap_seed, choice_seed = split_seed(seed)
    shapes = examples["entity_shapes"][:, :, 0]
    flat, vectors = ops.reshape(shapes, (-1,)), ops.reshape(vectors, (-1, vectors.shape[-1]))
    cosines = ops.cast(vectors @ ops.transpose(vectors), "float32")
    scores = cosines + _SAME_SHAPE_BONUS * ops.cast(flat[:, None] == flat, "float32")
    gumbel = -ops.log(-ops.log(uniform(scores, choice_seed)))
    scores = ops.where((cosines < 0.98) & (flat != 0), scores / _NAME_TEMPERATURE + gumbel, -np.inf)
    swapped = chance(rate, flat, swap_seed) & (flat != 0) & (ops.max(scores, axis=1) > -np.inf)
    source = ops.where(swapped, ops.argmax(scores, axis=1), ops.arange(ops.shape(flat)[0]))

    def moved(names: Tensor) -> Tensor:
        rows = ops.reshape(names, (-1, ops.shape(names)[2]))
        return ops.reshape(ops.take(rows, source, axis=0), ops.shape(names))

    return examples | map_features(moved, selected(examples, NAME_FEATURES))


def denied(examples: Features, rows: Tensor, denials: Tensor, seed: Seed) -> Features:
    """In `rows`, put a denial between the last two mentions, and drop the last one's triples."""
    place_seed, denial_seed = split_seed(seed)
    tokens = examples["tokens"]
    place = ops.arange(ops.shape(tokens)[1])
    last = ops.max(ops.where(tokens < 0, place, 0), axis=1, keepdims=True)
    before = ops.max(ops.where((tokens < 0) & (place < last), place, 0), axis=1, keepdims=True)
    mention = ops.take_along_axis(tokens, last, axis=1)
    rows &= ops.sum(ops.cast(tokens == mention, "int32"), axis=1, keepdims=True) == 1
    # The denial might land on an attribute's words.
    rows &= ~ops.any(is_loop(examples), axis=1, keepdims=True)
    gap = ops.cast(last - before, "float32")
    earlier = place <= before + ops.cast(gap * uniform(gap, place_seed), "int32")
    denial = ops.take(denials, draw_from(range(len(denials)), rows[:, 0], denial_seed), axis=0)
    parts = [
        ops.where(earlier, tokens, 0),
        ops.where(rows, denial, 0),
        ops.where(earlier, 0, tokens),
    ]
    tokens = ended(ops.concatenate(parts, axis=1))[:, : ops.shape(tokens)[1] + denials.shape[1]]
    concerned = (examples["subjects"] == pointer(mention)) | (
        examples["objects"] == pointer(mention)
    )
    relations = ops.where(rows & concerned, 0, examples["relations"])
    return examples | {"tokens": tokens, "relations": relations}


def with_any_denial(tokens: Tensor, plain: int, denials: Tensor, seed: Seed) -> Tensor:
    """Each `plain` denial becomes a random one."""
    drawn = ops.take(denials, draw_from(range(len(denials)), tokens, seed), axis=0)
    alone = ops.pad(tokens[..., None], [[0, 0], [0, 0], [0, denials.shape[1] - 1]])
    spread = ops.where(tokens[..., None] == plain, drawn, alone)
    rows, length = ops.shape(tokens)
    return ended(ops.reshape(spread, (rows, -1)))[:, : length + denials.shape[1]]


def scrambled(examples: Features, rows: Tensor, lexicon: Lexicon, seed: Seed) -> Features:
    """In `rows`, keep the names among random words, which state nothing."""
    seeds, common, spare = split_seed(seed, 5), lexicon.common, lexicon.spare
    tokens = ops.pad(examples["tokens"], [[0, 0], [_LEADING_WORDS, 0]])
    is_word = (tokens > END) | (ops.arange(ops.shape(tokens)[1]) < _LEADING_WORDS)
    words = [
        draw_from(ids, tokens, seed) for ids, seed in zip((common, spare), seeds, strict=False)
    ]
    words = ops.where(chance(0.4, tokens, seeds[2]), *words)
    words = ops.where(
        (tokens > END) & (tokens < common.stop) & chance(0.5, tokens, seeds[3]), tokens, words
    )
    words = ops.where(chance(0.4, tokens, seeds[4]), 0, words)
    tokens = ended(ops.where(rows & is_word, words, tokens))
    return examples | {"tokens": tokens, "relations": ops.where(rows, 0, examples["relations"])}


def shuffled(examples: Features, rows: Tensor, seed: Seed) -> Features:
    """In `rows`, put the words in random order: a relation's word alone states nothing."""
    tokens = examples["tokens"]
    mixed = ops.take_along_axis(tokens, ops.argsort(uniform(tokens, seed)), axis=1)
    tokens = ended(ops.where(rows, mixed, tokens))
    return examples | {"tokens": tokens, "relations": ops.where(rows, 0, examples["relations"])}


def emptied(examples: Features, rows: Tensor) -> Features:
    """With no text and no triples in `rows`."""
    parts = selected(examples, ("tokens", "relations"))
    return examples | map_features(lambda values: ops.where(rows, 0, values), parts)


def stacked(batches: list[Features]) -> Features:
    """The rows of several batches of examples."""
    names = ("tokens", *NAME_FEATURES, *TRIPLE_FEATURES)
    parts = [selected(batch, names) for batch in batches]
    both: Any = {name: ops.concatenate(padded_alike([p[name] for p in parts])) for name in names}
    return both


def joined(examples: Features, seed: Seed) -> Features:
    """Half as many texts, each made of two random ones, so that a text has several topics."""
    count = ops.shape(examples["tokens"])[0]
    order = ops.argsort(uniform(examples["tokens"][:, 0], seed))
    first: Any = map_features(lambda x: ops.take(x, order[: (count + 1) // 2], axis=0), examples)
    second: Any = map_features(lambda x: ops.take(x, order[count // 2 :], axis=0), examples)
    named = [half["entity_shapes"][:, :, 0] != 0 for half in (first, second)]
    offset = ops.sum(ops.cast(named[0], "int32"), axis=1, keepdims=True)
    second["tokens"] = ops.where(second["tokens"] < 0, second["tokens"] - offset, second["tokens"])
    second["subjects"] += offset
    second["objects"] += offset
    both: Any = {name: ops.concatenate([first[name], second[name]], axis=1) for name in first}
    real = ops.concatenate(named, axis=1)
    slots = compact(ops, ops.cumsum(ops.ones_like(real, "int32"), axis=1), real)[..., None]
    for name in NAME_FEATURES:
        both[name] = ops.take_along_axis(ops.pad(both[name], [[0, 0], [1, 0], [0, 0]]), slots, 1)
    return both | {"tokens": ended(both["tokens"])}


def selected(features: Any, names: tuple[str, ...]) -> Any:
    """Only these keys."""
    return {name: features[name] for name in names}
