"""Graphs and texts as the user gives them, and the limits on their size."""

import math
import re
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

from cyclekeras.errors import InputError
from cyclekeras.io.text import composed

MAX_TRIPLES = 200
MAX_PAIRED_TRIPLES = 50
"""The most of a graph that training takes in one piece."""
MAX_ENTITIES = 100
MAX_TEXT_CHARACTERS = 2000
"""With `MAX_ENTITIES`, the most that training takes in one piece. A pair is never divided."""
MAX_LISTED_ENTITIES = 1000
MAX_NAME_CHARACTERS = 300

_ODD_SPACE = re.compile("[\u00a0\u2000-\u200a\u202f\u205f]")


class Triple(NamedTuple):
    """One fact of a graph. It equals the plain tuple of its parts.

    >>> ck.data.Triple("Ada", "birthPlace", "London").relation
    'birthPlace'
    """

    subject: str
    relation: str
    object: str


type Graph = tuple[Triple, ...]


class Fact(NamedTuple):
    """A triple that a text states, how sure the model is, and where the text names its two ends.

    A span is [start, end), in characters of the text exactly as it was given.

    >>> fact = ck.data.Fact(ck.data.Triple("Ada", "home", "Kent"), 0.9, (0, 3), (13, 17))
    >>> "Ada lives in Kent."[slice(*fact.object_span)]
    'Kent'
    """

    triple: Triple
    confidence: float
    subject_span: tuple[int, int]
    object_span: tuple[int, int]


class Text(NamedTuple):
    """A text and the names of its entities. With none listed, known names are looked for.

    >>> ck.data.Text("Ada lives in Kent.", ("Ada", "Kent")).entities
    ('Ada', 'Kent')
    """

    text: str
    entities: tuple[str, ...] = ()


class Entry(NamedTuple):
    """A graph and the texts that say it. Only scoring may see the two together.

    >>> ck.data.Entry((("Ada", "home", "Kent"),), (ck.data.Text("Ada lives in Kent."),)).graph
    (('Ada', 'home', 'Kent'),)
    """

    graph: Graph
    texts: tuple[Text, ...]
    category: str = ""


def entities_of(graph: Graph) -> tuple[str, ...]:
    """The graph's entities, sorted so that their order tells nothing about the triples."""
    return tuple(sorted({name for subject, _, object_ in graph for name in (subject, object_)}))


def paired_texts(entries: Iterable[Entry]) -> list[Text]:
    """The texts of the entries, each listing the entities of its graph."""
    return [Text(text.text, entities_of(entry.graph)) for entry in entries for text in entry.texts]


def as_graph(value: Any) -> Graph:
    """Check a list of triples, or `{"triples": [...]}`, and drop repeated triples."""
    if isinstance(value, Mapping):
        if "triples" not in value:
            found = "a text" if "text" in value else f"the keys {list(value)}"
            raise InputError(f'expected a graph with "triples", but found {found}')
        value = value["triples"]
    if not isinstance(value, list | tuple):
        raise InputError(f"a graph is a list of triples, not {_excerpt(value)}")
    graph = tuple(dict.fromkeys(map(as_triple, value)))
    _within(len(graph), MAX_TRIPLES, "triples in a graph")
    return graph


def as_triple(value: Any) -> Triple:
    """Check a list of three names."""
    if not isinstance(value, (list, tuple)) or len(value) != 3:
        count = f" has {len(value)}" if isinstance(value, list | tuple) else " is no list"
        raise InputError(
            f"a triple has 3 parts (subject, relation, object), but {_excerpt(value)}{count}"
        )
    return Triple(as_name(value[0]), as_name(value[1]), as_name(value[2]))


def in_graphs(triples: Iterable[Any]) -> list[Graph]:
    """Check any number of triples, and divide them evenly among as few graphs as can hold them."""
    distinct = tuple(dict.fromkeys(map(as_triple, triples)))
    size = math.ceil(len(distinct) / (math.ceil(len(distinct) / MAX_PAIRED_TRIPLES) or 1)) or 1
    return [distinct[start : start + size] for start in range(0, len(distinct), size)]


def as_text(value: Any) -> Text:
    """Check a string, a `Text`, or `{"text": ..., "entities": [...]}`, and tidy the text."""
    text, names = as_document(value)
    return Text(_tidied(text), names)


def as_document(value: Any) -> Text:
    """The same, but the text stays exactly as it is, since evidence counts its characters."""
    if isinstance(value, Text):
        value = value._asdict()
    elif isinstance(value, str):
        value = {"text": value}
    if not isinstance(value, Mapping) or "text" not in value:
        is_graph = "triples" in value if isinstance(value, Mapping) else _is_nested(value)
        raise InputError(f"expected a text, but found {'a graph' if is_graph else _excerpt(value)}")
    text, entities = value["text"], value.get("entities") or ()
    if not isinstance(text, str) or not isinstance(entities, list | tuple):
        raise InputError('"text" must be a string, and "entities" a list of names')
    names = tuple(dict.fromkeys(map(as_name, entities)))
    _within(len(names), MAX_LISTED_ENTITIES, "entities in a text")
    return Text(_encodable(text), names)


def as_paired_text(value: Any) -> Text:
    """Check the text of a pair."""
    text = as_text(value)
    _within(len(text.text), MAX_TEXT_CHARACTERS, "characters in a text")
    _within(len(text.entities), MAX_ENTITIES, "entities in a text")
    return text


def as_pair(value: Any) -> Entry:
    """Check an `Entry`, or `{"triples": [...], "text": ...}`, and drop empty texts."""
    graph, texts, category = value if isinstance(value, Entry) else (value, [value], "")
    graph = as_graph(graph)
    _within(len(graph), MAX_PAIRED_TRIPLES, "triples in the graph of a pair")
    return Entry(graph, tuple(t for t in map(as_paired_text, texts) if t.text), category)


def _is_nested(value: Any) -> bool:
    return isinstance(value, list | tuple) and any(isinstance(v, list | tuple) for v in value)


def as_name(value: Any) -> str:
    """Check the name of an entity or a relation. No-break and thin spaces become plain ones."""
    if isinstance(value, str) and value.isascii():
        name = value.strip()
    elif isinstance(value, str | int | float) and not isinstance(value, bool):
        name = _ODD_SPACE.sub(" ", _tidied(str(value)))
    else:
        raise InputError(f"a name is a string or a number, not {_excerpt(value)}")
    if not name:
        raise InputError("an entity or relation has an empty name")
    _within(len(name), MAX_NAME_CHARACTERS, "characters in a name")
    return name


def _tidied(text: str) -> str:
    return composed(_encodable(text)).strip()


def _encodable(text: str) -> str:
    try:
        text.encode()
    except UnicodeEncodeError:
        raise InputError(f"half of a surrogate pair in {_excerpt(text)}") from None
    return text


def _within(count: int, limit: int, what: str) -> None:
    if count > limit:
        raise InputError(f"{count:,} {what}; the limit is {limit:,}")


def _excerpt(value: Any) -> str:
    text = repr(value)
    return text if len(text) <= 80 else text[:77] + "..."
