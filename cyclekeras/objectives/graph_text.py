"""What the graph and text cycles do to their middle values, as compiled tensor code."""

from keras import ops

from cyclekeras.backend import Seed, Tensor, split_seed, tfd
from cyclekeras.data.codec import Features, pointer
from cyclekeras.data.kit import compact
from cyclekeras.data.vocabulary import END, UNKNOWN_RELATION


def chance(rate: Tensor, like: Tensor, seed: Seed) -> Tensor:
    """True with probability `rate`, in the shape of `like`."""
    return tfd.Uniform().sample(ops.shape(like), seed=seed) < rate


def forget_names(names: Tensor, shapes: Tensor, rate: float, seed: Seed) -> Tensor:
    """Turn whole names (batch, names, words) and single words unknown, as new names will be."""
    name_seed, word_seed = split_seed(seed)
    forgotten = chance(rate, names[..., :1], name_seed) | chance(rate / 2, names, word_seed)
    return ops.where(forgotten, ops.take(shapes, names), names)


def point_at_relations(tokens: Tensor, graph: Features) -> Tensor:
    """Replace each place where a text spells out a relation of its graph by a pointer to it."""
    words = graph["relation_words"]
    position = ops.arange(ops.shape(tokens)[1])
    padded = ops.pad(tokens, [[0, 0], [0, ops.shape(words)[2]]])
    windows = ops.take(padded, position[:, None] + ops.arange(ops.shape(words)[2]), axis=1)
    spelt = ops.all((windows[:, :, None] == words[:, None]) | (words[:, None] == 0), axis=-1)
    lengths = ops.where(spelt, ops.sum(ops.cast(words != 0, "int32"), axis=-1)[:, None], 0)
    length, triple = ops.max(lengths, axis=-1), ops.cast(ops.argmax(lengths, axis=-1), "int32")
    later = position[:, None] > position
    inside = ops.any(later & (position[:, None] < (position + length)[:, None, :]), axis=-1)
    tokens = ops.where(length > 0, pointer(ops.shape(graph["entity_words"])[1] + triple), tokens)
    return compact(ops, tokens, ~inside)


def forget_relations(graph: Features, tokens: Tensor, rate: float, seed: Seed) -> Tensor:
    """Turn relations unknown, but only ones that the text points at.

    From real sentences, the decoder so learns how to build one around the words of a new relation.
    """
    relations = graph["relations"]
    nodes = ops.shape(graph["entity_words"])[1] + ops.arange(ops.shape(relations)[1])
    copied = ops.any(pointer(tokens)[:, None, :] == nodes[:, None], axis=-1)
    return ops.where(copied & chance(rate, relations, seed), UNKNOWN_RELATION, relations)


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
    words = graph["relation_words"]
    batch, triples, width = ops.shape(words)
    triple = pointer(tokens) - ops.shape(graph["entity_words"])[1]
    row = ops.maximum(triple, 0) + triples * ops.arange(batch)[:, None]
    spelt = ops.take(ops.reshape(words, (-1, width)), row, axis=0)
    alone = ops.where(ops.arange(width) == 0, tokens[..., None], 0)
    spread = ops.reshape(ops.where(triple[..., None] >= 0, spelt, alone), (batch, -1))
    return compact(ops, spread, spread != 0)[:, : ops.shape(tokens)[1]]
