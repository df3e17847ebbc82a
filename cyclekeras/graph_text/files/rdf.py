"""RDF as a graph for each subject, with the names that a reader would use."""

import dataclasses
import functools
import re
from collections import Counter
from collections.abc import Callable, Iterator
from decimal import Decimal
from typing import Any
from urllib.parse import unquote

from cyclekeras.errors import InputError, located
from cyclekeras.graph_text.corpus import Graph, as_name, in_graphs
from cyclekeras.graph_text.files.knowledge_bases import plain_facts
from cyclekeras.graph_text.files.turtle import Literal, Statement, parse_turtle
from cyclekeras.graph_text.preprocessing.linker import MONTHS
from cyclekeras.io.text import FilePath

type Facts = list[tuple[str, Any]]

_RDF = "http://www.w3.org/1999/02/22-rdf-syntax-ns#"
_LABELS = (
    "http://www.w3.org/2004/02/skos/core#prefLabel",
    "http://www.w3.org/2000/01/rdf-schema#label",
)
_NAME = re.compile(r"(schema\.org|foaf/0\.1)/name$")
# DBpedia's and Wikipedia's own names may hold a slash, as AC/DC does.
_NAMESPACE = re.compile(r"[^#]*#|.*?/(?:resource|wiki)/|.*/|.*:|")
_ADDRESS = re.compile(
    r"(?!.*/resource/)(mailto:|tel:|.*doi\.org/|.*\?.*=|\w+://[^/]*/?$|.*\.(html?|php|pdf|jpe?g|png|svg)$)",
    re.I,
)
_LINKS_TO_A_PAGE = re.compile(r"(?i:page|website|url|link|doi)$")
_DATE = re.compile(r"\+?(-?\d{4,11})(?:-(0[1-9]|1[0-2]))?(?:-(\d\d))?(?:T(.*)|Z|[+-]\d\d:\d\d)?")


@dataclasses.dataclass
class Terms:
    """What the names of some graphs stand for in RDF.

    Attributes:
        entities, relations: The IRI of each name.
        literals: By relation, the literal of each of its objects that is one.
        links: The relations that have an object which is no literal.
    """

    entities: dict[str, str] = dataclasses.field(default_factory=dict)
    relations: dict[str, str] = dataclasses.field(default_factory=dict)
    literals: dict[str, dict[str, Literal]] = dataclasses.field(default_factory=dict)
    links: dict[str, bool] = dataclasses.field(default_factory=dict)


def parse_rdf(
    text: str, path: FilePath, language: str | None = None, terms: Terms | None = None
) -> list[Graph]:
    """The graphs in the order of their subjects. A subject with too many triples gets several.

    Args:
        terms: Is told what each name stands for.
    """
    terms = terms or Terms()
    statements = parse_turtle(text, path)
    language = language.lower() if language else _main_language(statements)
    named = [s for s in statements if isinstance(s[2], Literal) and s[2].text.strip()]
    named = _in_language([s for s in named if s[1] in _LABELS or _NAME.search(s[1])], language)
    # A thing's `name` stands in for its label if its IRI ends in a number.
    labels = {s: o.text for s, p, o in named[::-1] if _NAME.search(p) and re.match(r"[^_].*\d$", s)}
    labels |= {s: o.text for label in _LABELS[::-1] for s, p, o in named[::-1] if p == label}
    predicates = {predicate for _, predicate, _ in statements}
    about: dict[str, Facts] = {}
    for subject, predicate, value in _in_language([*plain_facts(statements, labels)], language):
        is_label = isinstance(value, Literal) and (
            predicate in _LABELS or (_NAME.search(predicate) and value.text == labels.get(subject))
        )
        if not is_label and not (subject in predicates and "w3.org/" in predicate):
            about.setdefault(subject, []).append((predicate, value))
    unnamed = {s: about.pop(s) for s in list(about) if s.startswith("_:") and s not in labels}
    relation_of = functools.cache(lambda iri: labels.get(iri) or _split(iri)[1])
    names = _distinct_names(about | unnamed, labels, relation_of)

    def note(name: str, iri: str) -> None:
        if not iri.startswith("_:"):
            terms.entities.setdefault(as_name(name), iri)

    def triples(subject: str, facts: Facts) -> Iterator[tuple[str, str, str]]:
        """What is said of a blank node without a label is said of the subject that it hangs on."""
        note(names[subject], subject)
        waiting = [("", *fact) for fact in reversed(facts)]
        while waiting:
            relation, predicate, value = waiting.pop()
            if not relation:
                # Wikidata states a claim with `wdt:P19`, and keeps its label under `wd:P19`.
                iri = re.sub(r"/entity/(P\d+)$", r"/prop/direct/\1", predicate)
                relation = as_name(relation_of(predicate))
                terms.relations.setdefault(relation, iri)
            elif predicate not in (f"{_RDF}first", f"{_RDF}rest"):
                relation = as_name(f"{relation} {relation_of(predicate)}")
            if isinstance(value, Literal):
                with located(relation):
                    name = as_name(_spoken(value, language))
                terms.literals.setdefault(relation, {}).setdefault(name, value)
                yield names[subject], relation, name
            elif value.startswith("_:") and value not in labels:
                if value not in unnamed:
                    raise InputError(_nameless(f"under {relation}"))
                waiting += [(relation, *fact) for fact in reversed(unnamed.pop(value))]
            elif value != f"{_RDF}nil":
                note(name := names.get(value) or relation_of(value), value)
                terms.links[relation] = True
                yield names[subject], relation, name

    graphs = []
    for subject, facts in about.items():
        with located(f"{path}, {names[subject][:80]}"):
            graphs += in_graphs(triples(subject, facts))
    for (predicate, _), *_ in unnamed.values():
        raise InputError(_nameless(f"with the property {relation_of(predicate)}"), path)
    return graphs


def _main_language(statements: list[Statement]) -> str:
    """That of most labels, or English if it has half as many."""
    counts = Counter(
        o.language for _, p, o in statements if p in _LABELS and isinstance(o, Literal)
    )
    counts.update(en=counts["en"] + 1)
    return max(
        counts.keys() - {"", "mul"}, key=lambda tag: (counts[tag] - (tag == "en"), tag == "en", tag)
    )


def _in_language(statements: list[Statement], language: str) -> list[Statement]:
    """Where a subject's property has texts in several languages, those in the best one."""
    order = [language, language.split("-")[0], "mul", "en"]

    def rank(tag: str) -> int:
        return next(
            (
                i
                for i, best in enumerate(order)
                if tag == best or (i == 1 and tag.startswith(f"{best}-"))
            ),
            4,
        )

    tags: dict[tuple[str, str], list[str]] = {}
    for subject, predicate, value in statements:
        if isinstance(value, Literal) and value.language:
            tags.setdefault((subject, predicate), []).append(value.language)
    best = {key: ("", min(found, key=rank)) for key, found in tags.items()}
    return [
        (s, p, o)
        for s, p, o in statements
        if isinstance(o, str) or o.language in best.get((s, p), [""])
    ]


def _split(iri: str) -> tuple[str, str]:
    """The last part but one, unless that is the host, and the last."""
    local = _NAMESPACE.sub("", trimmed := iri.rstrip("/#"), 1)
    parent = re.split("[/:#]", trimmed.removesuffix(local)[:-1])[-1]
    return "" if "." in parent or parent == "_" else unquote(parent), unquote(local) or iri


def _distinct_names(
    about: dict[str, Facts], labels: dict[str, str], relation_of: Callable[[str], str]
) -> dict[str, str]:
    """Things that would share a name get what tells their IRIs apart. Classes may share one."""
    links = [(p, o) for facts in about.values() for p, o in facts if isinstance(o, str)]
    paged = {p for p in {p for p, _ in links} if _LINKS_TO_A_PAGE.search(relation_of(p))}
    pages = {o for p, o in links if p in paged and "/resource/" not in o} - about.keys()
    pages |= {o for p, o in links if "/entity/P" in p and "/entity/" not in o}
    choices = {}
    for iri in {*about, *(o for p, o in links if p != f"{_RDF}type")}:
        parent, local = _split(iri)
        if iri in labels:
            longer = local if local.startswith(labels[iri].replace(" ", "_")) else ""
            choices[iri] = labels[iri], longer or f"{labels[iri]} ({local})"
        elif iri in pages or _ADDRESS.match(iri):
            choices[iri] = re.sub("^(mailto|tel):", "", iri), iri
        else:
            name = (
                local
                if re.search(r"[^\W\d_]", local) or parent == "resource"
                else f"{parent} {local}"
            )
            choices[iri] = name, f"{name} ({parent or iri})"
    first, second = (Counter(choice[i] for choice in choices.values()) for i in (0, 1))
    return {
        iri: name if first[name] == 1 else longer if second[longer] == 1 else f"{name} ({iri})"
        for iri, (name, longer) in choices.items()
    }


def _spoken(literal: Literal, language: str) -> str:
    """A number with its unit, a date in words, a point as latitude and longitude."""
    text, datatype, _ = literal
    kind = _split(datatype)[1]
    if kind in ("date", "dateTime", "gYearMonth") and (date := _DATE.fullmatch(text)):
        year, month, day, time = date.groups("")
        time = re.sub(r"^00:00:00(\.0+)?(Z|[+-].*)?$", "", time).replace("Z", " UTC")
        if not language.startswith("en"):
            return f"{text.partition('T')[0]} {time}"
        era = str(int(year)) if int(year) > 0 else f"{1 - int(year)} BC"
        words = day.lstrip("0"), month and MONTHS.split()[int(month) - 1], era, time
        return " ".join(filter(None, words))
    if kind == "wktLiteral":
        return re.sub(r"(?i)^Point ?\((\S+) (\S+)\)$", r"\2, \1", text)
    if (
        datatype
        and "w3.org/" not in datatype
        and re.fullmatch(r"[+-]?\d+(\.\d+)?([eE][+-]?\d\d?)?", text)
    ):
        unit = re.sub(r"(?<=[a-z])[A-Z]", lambda letter: f" {letter[0].lower()}", kind)
        return f"{Decimal(text).normalize():f} {re.sub('^us ', 'US ', unit)}"
    return text


def _nameless(where: str) -> str:
    return f"the blank node {where} needs a name; give it an rdfs:label or an IRI"
