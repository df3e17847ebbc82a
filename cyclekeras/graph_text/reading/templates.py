"""Plain English sentences around the words of each relation, which start the cycle."""

import numpy as np
from keras import ops

from cyclekeras.backend import Seed, Tensor, split_seed
from cyclekeras.graph_text.preprocessing.features import Features
from cyclekeras.graph_text.preprocessing.lexicon import SLOTS, Lexicon
from cyclekeras.graph_text.preprocessing.preprocessor import pointer
from cyclekeras.graph_text.token_ops import chance, ended, uniform

_INVERTED, _OPENING, _FURTHER, _RELATIVE = range(4)
_LOOP = 3
# S, R and O stand for the parts of a triple. The first clause of a text loses its full stop.
_CLAUSES = {
    _INVERTED: ".O is the R of S|.O is a R of S|.O is a R in S|.O is R in S|.O is the S R",
    _OPENING: ".S R O|.The R of S is O|.S's R is O|.S has R O|.S has the R O|.S is R O|.S has O R"
    "|.The S R is O|.S is R in O|.S was R by O|.S R in O",
    _FURTHER: "and R O|, R O|and has R O|and its R is O|and is R O|. It has R O|. Its R is O"
    "|. He has R O|. His R is O|. She is R O|. Her R is O|. The R is O"
    "|. O is the R|and O is a R|and the R is O|with R O|and O R",
    _RELATIVE: ", whose R is O|, which R O|, where the R is O|, which has R O"
    "|, where O is the R|, where O is R|, O|. The R is O|. O is a R there|with O as R",
    _OPENING + _LOOP: ".S is R|.S is R|.S R|.S has R|.S has a R|.The R S",
    _FURTHER
    + _LOOP: "and is R|and R|and has R|, R|with R|. It is R|. It has R|. It R|. There is R",
    _RELATIVE + _LOOP: ", which is R|, which has R|, which R",
}
_FORMS = [form for forms in _CLAUSES.values() for form in forms.split("|")]
PHRASES = [form.replace(".", ". ") for form in _FORMS]
_COUNTS = np.array([forms.count("|") + 1 for forms in _CLAUSES.values()], "int32")


def from_templates(graph: Features, lexicon: Lexicon, seed: Seed) -> Tensor:
    """Tokens that state each triple in a random form, with a pointer for its relation."""
    order_seed, form_seed, *seeds = split_seed(seed, 5)
    relations, entities = graph["relations"], ops.shape(graph["entity_words"])[1]
    # Mostly, the triples of one subject stay together.
    order = ops.cast(graph["subjects"], "float32") + 1.5 * uniform(relations, order_seed)
    order = ops.cast(ops.argsort(ops.where(relations != 0, order, np.inf)), "int32")
    subjects, objects, stated = (
        ops.take_along_axis(part, order, axis=1)
        for part in (graph["subjects"], graph["objects"], relations != 0)
    )
    first = ops.arange(ops.shape(order)[1]) == 0
    goes_on = (subjects == ops.roll(subjects, 1, 1)) & ~first & chance(0.8, order, seeds[0])
    follows = (subjects == ops.roll(objects, 1, 1)) & ~first & chance(0.6, order, seeds[1])
    loop = subjects == objects
    follows &= ~ops.roll(loop, 1, 1)
    inverted = ~(goes_on | follows | ops.roll(follows, -1, 1) | loop) & chance(0.3, order, seeds[2])
    kind = ops.where(goes_on, _FURTHER, ops.where(inverted, _INVERTED, _OPENING))
    kind = ops.where(follows | (goes_on & ops.roll(inverted, 1, 1)), _RELATIVE, kind)
    kind += ops.where(loop, _LOOP, 0)
    count = ops.cast(ops.take(_COUNTS, kind), "float32")
    form = ops.take(np.cumsum(_COUNTS, dtype="int32") - _COUNTS, kind)
    form += ops.cast(count * uniform(order, form_seed), "int32")

    clauses = ops.take(lexicon.ids(PHRASES), form, axis=0)
    tokens = clauses
    for slot, node in zip(SLOTS.values(), (subjects, entities + order, objects), strict=True):
        tokens = ops.where(clauses == slot, pointer(node)[..., None], tokens)
    tokens = ops.reshape(ops.where(stated[..., None], tokens, 0), (ops.shape(order)[0], -1))
    return ended(ops.concatenate([tokens[:, 1:], tokens[:, :1]], axis=1))
