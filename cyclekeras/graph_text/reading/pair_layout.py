"""Where two entities stand in a text, relative to each other and to its sentences."""

from typing import NamedTuple

from keras import ops

from cyclekeras.backend import Tensor

_FARTHEST_TOKENS, _FARTHEST_MENTIONS, _FARTHEST_SENTENCES, _RANKS = 16, 5, 2, 3
_SIZES = [
    2 * _FARTHEST_TOKENS + 1,
    2 * _FARTHEST_MENTIONS + 1,
    (2 * _FARTHEST_SENTENCES + 1) * _RANKS**2,
]
LAYOUT_IDS = sum(_SIZES)


class PairLayout(NamedTuple):
    """For a close pair of mentions of each subject and object.

    Attributes:
        ids: (texts, subjects, objects, 3), below `LAYOUT_IDS`: their distance in tokens, in
            mentions, and in sentences together with each one's rank in its sentence.
        between: (texts, subjects, objects, length): the tokens from the one to the other.
    """

    ids: Tensor
    between: Tensor


def pair_layout(mentions: Tensor, stops: Tensor) -> PairLayout:
    """For masks of `mentions` (texts, entities, length) and of full stops (texts, length)."""
    texts, entities, length = ops.shape(mentions)
    place = ops.arange(length)

    def nearest(candidates: Tensor, to: Tensor) -> Tensor:
        distances = ops.where(candidates, ops.abs(place - to[..., None]), length)
        return ops.cast(ops.argmin(distances, axis=-1), "int32")

    subject = nearest(mentions[:, :, None], nearest(mentions, 0 * place[:1])[:, None])
    object_ = nearest(mentions[:, None], subject)

    def at(values: Tensor, places: Tensor) -> Tensor:
        found = ops.take_along_axis(values, ops.reshape(places, (texts, -1)), axis=1)
        return ops.reshape(found, (texts, entities, entities))

    def distance(counts: Tensor, farthest: int) -> Tensor:
        return ops.clip(at(counts, object_) - at(counts, subject), -farthest, farthest) + farthest

    named = ops.any(mentions, axis=1)
    sentence, mention = (ops.cumsum(ops.cast(mask, "int32"), axis=1) for mask in (stops, named))
    earlier = (
        (sentence[:, :, None] == sentence[:, None]) & (place[:, None] > place) & named[:, None]
    )
    rank = ops.minimum(ops.sum(ops.cast(earlier, "int32"), axis=-1), _RANKS - 1)
    ranks = at(rank, subject) * _RANKS + at(rank, object_)
    ids = [
        distance(place + 0 * sentence, _FARTHEST_TOKENS),
        _SIZES[0] + distance(mention, _FARTHEST_MENTIONS),
        sum(_SIZES[:2]) + distance(sentence, _FARTHEST_SENTENCES) * _RANKS**2 + ranks,
    ]
    between = (place > subject[..., None]) != (place > object_[..., None])
    return PairLayout(ops.stack(ids, axis=-1), between)
