"""The relations to extract, and the least confidence."""

from collections.abc import Iterable
from typing import Any

from cyclekeras.errors import InputError
from cyclekeras.graph_text.corpus import as_name
from cyclekeras.io.text import composed

ONLY_KNOWN = "this model's reader knows only its training relations"
NO_PROBABILITY = "the threshold is a probability, from 0 to 1"


def reads_names(model: Any) -> bool:
    """Whether the model can extract a relation that it was not trained on."""
    return getattr(model.classifier, "reads_names", False)


def own_relations(model: Any) -> list[str]:
    """The schema that is used where none is given."""
    return [*map(composed, model.vocabulary.relations)]


def as_schema(model: Any, relations: Iterable[str] | None) -> list[str]:
    """Check the names of relations, and drop repeated ones."""
    if relations is None:
        return own_relations(model)
    if isinstance(relations, str):
        raise TypeError("Expected a list of relations, not a single string.")
    names, known = list(dict.fromkeys(map(as_name, relations))), set(own_relations(model))
    if not names:
        raise InputError("the list of relations is empty")
    if not reads_names(model) and (new := [name for name in names if name not in known]):
        raise InputError(f"{ONLY_KNOWN}, and not {', '.join(map(repr, new[:5]))}")
    return names


def as_threshold(model: Any, threshold: float | None) -> float:
    """Check a threshold."""
    if threshold is None:
        return model.least_probability
    if not 0 <= threshold <= 1:
        raise InputError(f"{NO_PROBABILITY}, not {threshold}")
    return threshold
