"""Reads the facts of whole documents, in NumPy or in a graph."""

from collections.abc import Callable
from typing import NamedTuple

from cyclekeras.graph_text.extraction.mentions import Listed, find_mentions, mention_numbers
from cyclekeras.graph_text.extraction.passages import (
    Passages,
    batch_of,
    in_buckets,
    passages_in_context,
    plain_passages,
)
from cyclekeras.graph_text.extraction.words import Words, words_of
from cyclekeras.graph_text.preprocessing.attributes import Triples
from cyclekeras.graph_text.preprocessing.features import Features, map_features
from cyclekeras.graph_text.preprocessing.gazetteer import Spans
from cyclekeras.graph_text.preprocessing.linker import Mentions
from cyclekeras.graph_text.preprocessing.preprocessor import Names, Preprocessor, Tagger
from cyclekeras.graph_text.preprocessing.string_ops import Array, StringOps, Strings, compact, trim
from cyclekeras.graph_text.preprocessing.vectors import (
    first_of_each,
    following,
    numbers,
    previous,
    running_sum,
    sorted_by,
)
from cyclekeras.graph_text.preprocessing.vocabulary import FIRST_RELATION

type Reader = Callable[[Features, Features], Features]
"""`GraphText.read`, with its threshold."""


class Facts(NamedTuple):
    """Vectors with an entry for each fact, text by text and the surest first."""

    text: Array
    subject: Strings
    relation: Strings
    object: Strings
    confidence: Array
    subject_start: Array
    subject_end: Array
    object_start: Array
    object_end: Array


def read_facts(
    preprocessor: Preprocessor,
    tag: Tagger | None,
    read: Reader,
    texts: Strings,
    listed: Listed,
    relations: Strings,
    claims: Triples,
) -> Facts:
    """The facts of a vector of texts. One that several passages state has its best confidence.

    Args:
        claims: Triples to give with their confidence, however low, if the text names both ends.
            With any, other names are looked for beside the listed ones.
    """
    str_ops, ops = preprocessor.str_ops, preprocessor.str_ops.ops
    words = words_of(str_ops, texts)
    plain = plain_passages(str_ops, words)
    spans = find_mentions(preprocessor, tag, words, plain, listed, ops.shape(claims.row)[0] > 0)
    labels, schema, claimed = _schema(preprocessor, relations, claims.relation)
    passage, subject, label, object_, confidence = _read(
        preprocessor,
        lambda text: read(text, schema),
        words,
        spans,
        claims._replace(relation=claimed),
    )

    def characters(mention: Array) -> list[Array]:
        first, last = str_ops.take(spans.start, mention), str_ops.take(spans.end, mention) - 1
        return [str_ops.take(words.start, first), str_ops.take(words.end, last)]

    facts = Facts(
        str_ops.take(words.text, str_ops.take(spans.start, subject)),
        str_ops.take(spans.name, subject),
        *preprocessor.attributes.unfold(
            str_ops.take(labels, label), str_ops.take(spans.name, object_)
        ),
        confidence,
        *characters(subject),
        *characters(object_),
    )
    order = sorted_by(str_ops, facts.text, -confidence, passage)
    order = str_ops.take(
        order, first_of_each(str_ops, *(str_ops.take(x, order) for x in facts[:4]))
    )
    return Facts(*(str_ops.take(column, order) for column in facts))


def _schema(
    preprocessor: Preprocessor, relations: Strings, claimed: Strings
) -> tuple[Strings, Features, Array]:
    """The relations, their attributes and any other claimed ones; and each claim's place there."""
    str_ops, ops = preprocessor.str_ops, preprocessor.str_ops.ops
    offered = str_ops.concatenate([relations, preprocessor.attributes.names_for(relations)])
    labels, place = str_ops.unique(str_ops.concatenate([offered, claimed]))
    count = ops.shape(offered)[0]
    beyond: Features = {"claimed": str_ops.cast(numbers(str_ops, labels) >= count, "int32")}
    return labels, preprocessor.encode_relations(labels) | beyond, place[count:]


def _read(
    preprocessor: Preprocessor,
    read: Callable[[Features], Features],
    words: Words,
    spans: Spans,
    claims: Triples,
) -> list[Array]:
    """Each triple's passage, subject's mention, relation, object's mention and confidence."""
    str_ops, ops = preprocessor.str_ops, preprocessor.str_ops.ops
    mention = mention_numbers(str_ops, words, spans)
    starts = (mention > 0) & (mention != previous(ops, mention, 0))
    passages = passages_in_context(str_ops, words, mention > 0, starts)
    ends = str_ops.concatenate([claims.subject, claims.object])
    names, entity_of = str_ops.unique(
        str_ops.concatenate([str_ops.strings([""]), spans.name, ends])
    )
    claimed = ops.reshape(entity_of[ops.shape(spans.name)[0] + 1 :], (2, ops.shape(claims.row)[0]))
    claims = claims._replace(subject=claimed[0], object=claimed[1])

    def answer(rows: Array) -> list[Array]:
        tokens, position = batch_of(str_ops, words, passages, rows)
        number = str_ops.take(mention, position)
        first = (number > 0) & (number != previous(ops, number, 0))
        slot, entities = _slots(str_ops, str_ops.take(entity_of, number))
        named = Names(*str_ops.unique(str_ops.take(names, entities)))
        text = preprocessor.encode_mentions(tokens, Mentions(slot, first), named)
        owner = str_ops.take(words.text, position[:, 0])
        graph = read(text | _claims_of(str_ops, claims, owner, entities))

        stated = str_ops.positions(ops.reshape(graph["relations"] > 0, [-1]))
        row, width = stated // ops.shape(graph["relations"])[1], ops.shape(entities)[1]
        subject, object_ = (str_ops.take(graph[part], stated) for part in ("subjects", "objects"))
        is_new = position >= str_ops.take(passages.start[:, -1], rows)[:, None]
        news = ops.any((slot[:, None] == ops.arange(width)[:, None]) & is_new[:, None], axis=-1)
        new = str_ops.take(news, row * width + subject) | str_ops.take(news, row * width + object_)
        pair = (row * width + subject) * width + object_
        closest = [str_ops.take(x, pair) - 1 for x in _closest(str_ops, number, first, slot, width)]
        relation = str_ops.take(graph["relations"], stated) - FIRST_RELATION
        found = [str_ops.take(rows, row), closest[0], relation, closest[1]]
        kept = str_ops.positions(new)
        return [str_ops.take(x, kept) for x in (*found, str_ops.take(graph["confidence"], stated))]

    counts = _mention_counts(str_ops, passages, starts)
    total = ops.sum(counts, axis=1)
    empty = [*[total[:0]] * 4, str_ops.cast(total[:0], "float32")]
    enough = total > (0 if preprocessor.vocabulary.attributes else 1)
    return in_buckets(str_ops, passages, enough & (counts[:, -1] > 0), total, answer, empty)


def _claims_of(str_ops: StringOps, claims: Triples, texts: Array, entities: Array) -> Features:
    """For each passage, the claims of its text about its `entities`. All parts are numbers."""
    ops = str_ops.ops
    first, end = (str_ops.count_up_to(claims.row, texts - x)[:, None] for x in (1, 0))
    place = first + ops.arange(ops.maximum(ops.max(end - first), 1))
    subjects, relations, objects = (
        str_ops.take(ops.pad(part, [[1, 0]]), ops.where(place < end, place + 1, 0))
        for part in claims[1:]
    )
    subjects, objects = (end[..., None] == entities[:, None] for end in (subjects, objects))
    here = (place < end) & ops.any(subjects, axis=-1) & ops.any(objects, axis=-1)
    graph: Features = {
        "subjects": ops.argmax(str_ops.cast(subjects, "int32"), axis=-1),
        "relations": ops.where(here, FIRST_RELATION + relations, 0),
        "objects": ops.argmax(str_ops.cast(objects, "int32"), axis=-1),
    }
    return map_features(lambda part: str_ops.cast(part, "int32"), graph)


def _mention_counts(str_ops: StringOps, passages: Passages, starts: Array) -> Array:
    """How many mentions start in each run of each passage."""
    ops = str_ops.ops
    before = ops.pad(running_sum(str_ops, starts), [[1, 0]])
    return str_ops.take(before, passages.start + passages.length) - str_ops.take(
        before, passages.start
    )


def _slots(str_ops: StringOps, entity: Array) -> tuple[Array, Array]:
    """Number each passage's entities as they come: each word's number or -1, and the entities."""
    ops = str_ops.ops
    first = ops.argmax(str_ops.cast(entity[:, :, None] == entity[:, None], "int32"), axis=-1)
    is_first = (entity > 0) & (first == numbers(str_ops, entity[0]))
    slot = ops.take_along_axis(running_sum(str_ops, is_first), first, axis=1) - 1
    return ops.where(entity > 0, slot, -1), trim(ops, compact(ops, entity, is_first))


def _closest(
    str_ops: StringOps, number: Array, first: Array, slot: Array, width: Array
) -> list[Array]:
    """For each passage and ordered pair of its entities, flat, their two closest mentions."""
    ops = str_ops.ops
    rows, length = ops.shape(number)[0], ops.shape(number)[1]
    mention = trim(ops, compact(ops, number, first))
    count, column = ops.shape(mention)[1], ops.arange(length) + 0 * number
    last = (number > 0) & (number != following(ops, number, 0))
    start, end, slot = (
        compact(ops, values, at)[:, :count]
        for values, at in ((column, first), (column, last), (slot, first))
    )
    gap = ops.maximum(start[:, :, None] - end[:, None], start[:, None] - end[:, :, None])
    # One number ranks a pair of mentions by its gap, and says which pair it is.
    which = ops.reshape(ops.arange(count * count), (count, count))
    real = (mention[:, :, None] > 0) & (mention[:, None] > 0)
    rank = ops.where(real, (length + 1 - gap) * count * count - 1 - which, 0)
    row = ops.arange(rows)[:, None, None]
    best = str_ops.segment_max(
        rank, (row * width + slot[:, :, None]) * width + slot[:, None], rows * width * width
    )
    which = count * count - 1 - ops.reshape(best, (rows, -1)) % (count * count)
    return [ops.take_along_axis(mention, x, axis=1) for x in (which // count, which % count)]
