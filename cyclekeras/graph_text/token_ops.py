"""What the graph and text cycles do to their middle values, as compiled tensor code."""

from collections.abc import Sequence

from keras import ops

from cyclekeras.backend import Seed, Tensor, split_seed, tfd
from cyclekeras.graph_text.preprocessing.features import Features
from cyclekeras.graph_text.preprocessing.gazetteer import FIRST, FURTHER, OUTSIDE
from cyclekeras.graph_text.preprocessing.preprocessor import pointer
from cyclekeras.graph_text.preprocessing.string_ops import compact
from cyclekeras.graph_text.preprocessing.vocabulary import END, UNKNOWN_RELATION


def uniform(like: Tensor, seed: Seed) -> Tensor:
    """Noise between 0 and 1, in the shape of `like`."""
    return tfd.Uniform().sample(ops.shape(like), seed=seed)


def count(mask: Tensor, axis: int | tuple[int, ...]) -> Tensor:
    """The number of true values, as float32."""
    return ops.sum(ops.cast(mask, "float32"), axis=axis)


def draw_from(ids: range, like: Tensor, seed: Seed) -> Tensor:
    """Some of `ids`, in the shape of `like`."""
    return ids.start + ops.minimum(ops.cast(len(ids) * uniform(like, seed), "int32"), len(ids) - 1)


def ended(tokens: Tensor) -> Tensor:
    """Without gaps, and with one `END` after each text that is not empty."""
    tokens = ops.where(tokens == END, 0, tokens)
    end = END * ops.cast(ops.any(tokens != 0, axis=1, keepdims=True), "int32")
    tokens = ops.concatenate([tokens, end], axis=1)
    return compact(ops, tokens, tokens != 0)


def padded_alike(parts: Sequence[Tensor]) -> list[Tensor]:
    """With zeros added, so that they differ only in their number of rows."""
    shapes = [ops.shape(part)[1:] for part in parts]
    # JAX needs plain numbers.
    largest = [
        max(sizes) if all(isinstance(size, int) for size in sizes) else ops.max(ops.stack(sizes))
        for sizes in zip(*shapes, strict=True)
    ]
    return [
        ops.pad(part, [[0, 0], *([0, new - old] for old, new in zip(shape, largest, strict=True))])
        for part, shape in zip(parts, shapes, strict=True)
    ]


def chance(rate: Tensor, like: Tensor, seed: Seed) -> Tensor:
    """True with probability `rate`, in the shape of `like`."""
    return uniform(like, seed) < rate


def forget_names(names: Tensor, shapes: Tensor, rate: float, seed: Seed) -> Tensor:
    """Turn whole names (batch, names, words) and single words unknown, as new names will be."""
    name_seed, word_seed = split_seed(seed)
    forgotten = chance(rate, names[..., :1], name_seed) | chance(rate / 2, names, word_seed)
    return ops.where(forgotten, ops.take(shapes, names), names)


def forget_words(words: Tensor, tags: Tensor, shapes: Tensor, rate: float, seed: Seed) -> Tensor:
    """Turn the tagged names of texts (batch, length) unknown, and fewer of the other words."""
    name_seed, word_seed = split_seed(seed)
    number = ops.cumsum(ops.cast(tags == FIRST, "int32"), axis=1)
    names = ops.take_along_axis(chance(rate, words, name_seed), ops.maximum(number - 1, 0), axis=1)
    forgotten = (names & (tags > OUTSIDE)) | chance(rate / 4, words, word_seed)
    return ops.where(forgotten, ops.take(shapes, words), words)


def replace_phrases(tokens: Tensor, phrases: Tensor, by: Tensor, others: Tensor) -> Tensor:
    """Where `tokens` spell one of `phrases` (batch or 1, phrases, length), put its entry of `by`.

    The longest phrase wins. A token that is in none becomes its entry of `others`.
    """
    position, longest = ops.arange(ops.shape(tokens)[1]), ops.shape(phrases)[2]
    padded = ops.pad(tokens, [[0, 0], [0, longest]])
    windows = ops.take(padded, position[:, None] + ops.arange(longest), axis=1)
    spelt = ops.all((windows[:, :, None] == phrases[:, None]) | (phrases[:, None] == 0), axis=-1)
    lengths = ops.where(spelt, ops.sum(ops.cast(phrases != 0, "int32"), axis=-1)[:, None], 0)
    length, phrase = ops.max(lengths, axis=-1), ops.argmax(lengths, axis=-1)
    later = position[:, None] > position
    inside = ops.any(later & (position[:, None] < (position + length)[:, None, :]), axis=-1)
    return compact(ops, ops.where(length > 0, ops.take(by, phrase), others), ~inside)


def point_at_relations(tokens: Tensor, graph: Features) -> Tensor:
    """Replace each place where a text spells out a relation of its graph by a pointer to it."""
    words = graph["relation_words"]
    nodes = ops.shape(graph["entity_words"])[1] + ops.arange(ops.shape(words)[1])
    return replace_phrases(tokens, words, pointer(nodes), tokens)


def is_loop(graph: Features) -> Tensor:
    """For each triple, whether it is an attribute or otherwise relates an entity to itself."""
    return (graph["subjects"] == graph["objects"]) & (graph["relations"] != 0)


def mark_attributes(tokens: Tensor, graph: Features) -> Tensor:
    """Put a pointer to each attribute, which is not written, before the words that express it."""
    rows, length = ops.shape(tokens)
    triples = ops.shape(graph["relations"])[1]
    nodes = ops.shape(graph["entity_words"])[1] + ops.arange(triples)
    here = is_loop(graph)[:, None] & (graph["cues"][:, None] == ops.arange(length)[:, None])
    spread = ops.concatenate([ops.where(here, pointer(nodes), 0), tokens[..., None]], axis=-1)
    return ended(ops.reshape(spread, (rows, -1)))[:, : length + triples]


def forget_relations(graph: Features, tokens: Tensor, rate: float, seed: Seed) -> Tensor:
    """Turn relations unknown, but only ones that the text points at.

    From real sentences, the decoder so learns how to build one around the words of a new relation.
    """
    relations = graph["relations"]
    forgotten = copied(graph, tokens) & ~is_loop(graph) & chance(rate, relations, seed)
    return ops.where(forgotten, UNKNOWN_RELATION, relations)


def copied(graph: Features, tokens: Tensor) -> Tensor:
    """For each triple, whether the text points at its relation."""
    nodes = ops.shape(graph["entity_words"])[1] + ops.arange(ops.shape(graph["relations"])[1])
    return ops.any(pointer(tokens)[:, None, :] == nodes[:, None], axis=-1)


def rule_based(graph: Features, length: Tensor) -> Tensor:
    """Tokens (batch, length) that say "subject relation object" for each triple in turn."""
    stated = graph["relations"] != 0
    batch, triples = ops.shape(stated)
    nodes = ops.shape(graph["entity_words"])[1] + ops.arange(triples) + 0 * graph["relations"]
    tokens = pointer(ops.stack([graph["subjects"], nodes, graph["objects"]], axis=-1))
    tokens = ops.reshape(ops.where(stated[..., None], tokens, 0), (batch, 3 * triples))
    tokens = ops.pad(tokens, [[0, 0], [0, length - 3 * triples]])
    end = 3 * ops.sum(ops.cast(stated, "int32"), axis=1, keepdims=True)
    return ops.where(ops.arange(length) == end, END, tokens)


def spell_out_relations(tokens: Tensor, graph: Features) -> Tensor:
    """Replace pointers to relations by their words, as a real text has them.

    The result is no longer than `tokens`. A generated text that would be loses its tail.
    """
    triple = pointer(tokens) - ops.shape(graph["entity_words"])[1]
    spread = _spread(tokens, triple, graph["relation_words"])
    spread = ops.reshape(spread, (ops.shape(tokens)[0], -1))
    return compact(ops, spread, spread != 0)[:, : ops.shape(tokens)[1]]


def spell_out_entities(text: Features) -> tuple[Tensor, Tensor]:
    """The words of a text with each pointer replaced by its name, and the tag of each word."""
    tokens = text["tokens"]
    spread = _spread(tokens, pointer(tokens), text["entity_words"])
    in_name = ops.where(ops.arange(ops.shape(spread)[2]) == 0, FIRST, FURTHER)
    tags = ops.where(tokens[..., None] < 0, in_name, OUTSIDE)
    words, tags = (ops.reshape(x, (ops.shape(tokens)[0], -1)) for x in (spread, tags))
    return compact(ops, words, words != 0), compact(ops, tags, words != 0)


def _spread(tokens: Tensor, phrase: Tensor, phrases: Tensor) -> Tensor:
    """(batch, length, words): the row `phrase` of `phrases` or, if that is negative, the token."""
    spelt = ops.take_along_axis(phrases, ops.maximum(phrase, 0)[..., None], axis=1)
    alone = ops.where(ops.arange(ops.shape(phrases)[2]) == 0, tokens[..., None], 0)
    return ops.where(phrase[..., None] >= 0, spelt, alone)
