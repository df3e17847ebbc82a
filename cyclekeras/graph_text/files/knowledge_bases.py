"""Keeps the facts of Wikidata's and DBpedia's exports, and drops their bookkeeping."""

import re
from collections.abc import Iterator
from typing import Any

from cyclekeras.graph_text.files.turtle import Literal, Statement

_WIKIBASE = "http://wikiba.se/ontology#"
_CLAIM = re.compile(r"(.*)/prop/(direct/|statement/|statement/value/|[\w/-]*)(P\d+)")
_WIKIBASE_NODE = re.compile(r"/(entity|reference|value|prop)/|wiki[a-z]*\.(org|se)/|^_:")
_WIKIBASE_TERM = re.compile(r"https?://(www\.w3|schema|creativecommons|purl)\.org/|http://wikiba")
_DBPEDIA_TERM = re.compile(
    r"/(wikiPage\w+|abstract|thumbnail|depiction|isPrimaryTopicOf|primaryTopic|hypernym)$"
    r"|#(comment|sameAs|seeAlso|differentFrom|wasDerivedFrom)$"
)


def plain_facts(statements: list[Statement], labels: dict[str, str]) -> Iterator[Statement]:
    """A claim's predicate becomes the property that has its label, as `wd:P19` for `wdt:P19`."""
    predicates = {predicate for _, predicate, _ in statements}
    claims = {p: match.groups() for p in predicates if (match := _CLAIM.fullmatch(p))}
    stated = _stated_values(statements, claims, labels)
    direct = {(s, claims[p][2]) for s, p, _ in statements if p in claims and "/direct/" in p}
    for subject, predicate, value in statements:
        if predicate in claims:
            base, form, id_ = claims[predicate]
            if form == "direct/" or (not form and (subject, id_) not in direct):
                found = stated.get((subject, id_), {})
                for said in [found.get(value) or _said(value)] if form else found.values():
                    # A blank node says that the value is unknown.
                    if not re.search(r"^_:|/genid/", str(said)) and not re.search(
                        r"/P\d+$", subject
                    ):
                        yield subject, f"{base}/entity/{id_}", said
        elif claims and _WIKIBASE_NODE.search(subject) and _WIKIBASE_TERM.match(predicate):
            continue
        elif "dbpedia.org/" not in subject + predicate and "wikipedia.org/" not in subject:
            yield subject, predicate, value
        elif predicate.endswith("#type"):
            if "dbpedia.org/ontology/" in value:
                yield subject, predicate, value
        elif not _DBPEDIA_TERM.search(predicate) and value[0].strip():
            yield subject, predicate, value


def _stated_values(
    statements: list[Statement], claims: dict[str, Any], labels: dict[str, str]
) -> dict[tuple[str, str], dict[Any, Any]]:
    """For each item and property, its best values, each with its unit or precision."""
    nodes: dict[str, dict[str, Any]] = {}
    for subject, predicate, value in statements if claims else ():
        key = claims[predicate][1] if predicate in claims else predicate.removeprefix(_WIKIBASE)
        nodes.setdefault(subject, {})[key] = value
    ranked: dict[tuple[str, str], dict[str, dict[Any, Any]]] = {}
    for subject, predicate, value in statements:
        node = nodes.get(value, {})
        if predicate in claims and not claims[predicate][1] and "statement/" in node:
            full = nodes.get(node.get("statement/value/", ""), {})
            unit = str(full.get("quantityUnit", "/Q199"))  # Q199 is the number 1.
            unit = "" if unit.endswith("/Q199") else labels.get(unit, unit.rpartition("/")[2])
            said = _said(node["statement/"], unit, full.get("timePrecision", [""])[0])
            ranks = ranked.setdefault((subject, claims[predicate][2]), {})
            rank = str(node.get("rank", "NormalRank")).removeprefix(_WIKIBASE)
            ranks.setdefault(rank, {})[node["statement/"]] = said
    return {key: r.get("PreferredRank", r.get("NormalRank", {})) for key, r in ranked.items()}


def _said(value: Any, unit: str = "", precision: str = "") -> Any:
    """Wikibase signs each amount, and fills up a year with 1 January."""
    if not isinstance(value, Literal):
        return value
    if value.datatype.endswith("#decimal"):
        return Literal(f"{value.text.removeprefix('+')} {unit}".strip())
    date = re.fullmatch(r"\+?((-?\d+)-\d\d)-\d\dT00:00:00Z", value.text)
    if (
        date
        and precision not in ("11", "12", "13", "14")
        and (precision or "-01-01T" in value.text)
    ):
        return value._replace(text=date[1 if precision == "10" else 2])
    return value
