"""Graphs and texts as the user gives them, and the limits on their size."""

from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

from cyclekeras.errors import InputError
from cyclekeras.io.delimited import composed

MAX_TRIPLES = 50
MAX_ENTITIES = 100
MAX_TEXT_CHARACTERS = 2000
MAX_NAME_CHARACTERS = 300

type Triple = tuple[str, str, str]
type Graph = tuple[Triple, ...]


class Text(NamedTuple):
    """A text and the names of its entities. With none listed, known names are looked for."""

    text: str
    entities: tuple[str, ...] = ()


class Entry(NamedTuple):
    """A graph and the texts that say it. Only scoring may see the two together."""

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
    for triple in value:
        if not isinstance(triple, list | tuple) or len(triple) != 3:
            count = f" has {len(triple)}" if isinstance(triple, list | tuple) else " is no list"
            raise InputError(
                f"a triple has 3 parts (subject, relation, object), but {_excerpt(triple)}{count}"
            )
    graph = tuple(dict.fromkeys((as_name(s), as_name(r), as_name(o)) for s, r, o in value))
    _within(len(graph), MAX_TRIPLES, "triples in a graph")
    return graph


def as_text(value: Any) -> Text:
    """Check a string, a `Text`, or `{"text": ..., "entities": [...]}`."""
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
    text = _tidied(text)
    _within(len(text), MAX_TEXT_CHARACTERS, "characters in a text")
    _within(len(names), MAX_ENTITIES, "entities in a text")
    return Text(text, names)


def as_pair(value: Any) -> Entry:
    """Check an `Entry`, or `{"triples": [...], "text": ...}`."""
    if isinstance(value, Entry):
        return Entry(as_graph(value.graph), tuple(map(as_text, value.texts)), value.category)
    return Entry(as_graph(value), (as_text(value),))


def _is_nested(value: Any) -> bool:
    return isinstance(value, list | tuple) and any(isinstance(v, list | tuple) for v in value)


def as_name(value: Any) -> str:
    """Check the name of an entity or a relation."""
    if isinstance(value, bool) or not isinstance(value, str | int | float):
        raise InputError(f"a name is a string or a number, not {_excerpt(value)}")
    name = _tidied(str(value))
    if not name:
        raise InputError("an entity or relation has an empty name")
    _within(len(name), MAX_NAME_CHARACTERS, "characters in a name")
    return name


def _tidied(text: str) -> str:
    try:
        text.encode()
    except UnicodeEncodeError:
        raise InputError(f"half of a surrogate pair in {_excerpt(text)}") from None
    return composed(text).strip()


def _within(count: int, limit: int, what: str) -> None:
    if count > limit:
        raise InputError(f"{count:,} {what}; the limit is {limit:,}")


def _excerpt(value: Any) -> str:
    text = repr(value)
    return text if len(text) <= 80 else text[:77] + "..."
