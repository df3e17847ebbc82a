"""Extracted triples as RDF, in the terms of the training graphs."""

import contextlib
import datetime
import io
import re
from collections.abc import Iterable
from typing import Any, override
from urllib.parse import quote

import rdflib
from rdflib.plugins.serializers.turtle import TurtleSerializer

from cyclekeras.errors import InputError
from cyclekeras.graph_text.corpus import Triple
from cyclekeras.graph_text.files.rdf import Terms

_NOT_IN_AN_IRI = r'[\x00-\x20<>"{}|\\^`]'
_DATES = ("%Y-%m-%d", "%d %B %Y", "%B %d %Y", "%d %b %Y", "%b %d %Y", "%d of %B %Y")
# A leading zero marks a code, such as 02134.
_NUMBER = re.compile(r"-?(?:0|[1-9][0-9]*)(\.[0-9]+)?")


def as_base(iri: str) -> str:
    """Check the start of the IRIs of new names."""
    if not re.match(r"[A-Za-z][A-Za-z0-9+.-]*:", iri) or re.search(_NOT_IN_AN_IRI, iri):
        raise InputError(f"--base: {iri!r} is no absolute IRI, such as http://example.org/")
    return iri if iri[-1] in "/#:_=" else f"{iri}/"


def as_rdf(triples: Iterable[Triple], terms: Terms, base: str, turtle: bool) -> str:
    """Turtle or N-Triples. A name that `terms` lacks gets an IRI under `base`."""

    def iri(name: str, known: dict[str, str]) -> rdflib.URIRef:
        if name in known:
            return rdflib.URIRef(re.sub(_NOT_IN_AN_IRI, lambda bad: quote(bad[0]), known[name]))
        return rdflib.URIRef(base + quote(name.replace(" ", "_"), safe="(),'"))

    def value(name: str, relation: str) -> rdflib.URIRef | rdflib.Literal:
        literals = terms.literals.get(relation, {})
        if name in literals:
            return _literal(*literals[name])
        if literals and relation not in terms.links:
            kinds = {(datatype, language) for _, datatype, language in literals.values()}
            return _new_literal(name, *kinds) if len(kinds) == 1 else _new_literal(name)
        found = _new_literal(name)
        is_value = found.datatype or str(found) != name or not re.search(r"[^\W\d_]", name)
        return found if is_value and name not in terms.entities else iri(name, terms.entities)

    graph = rdflib.Graph()
    graph.bind("", base)
    for subject, relation, object_ in triples:
        ends = iri(subject, terms.entities), value(object_, relation)
        graph.add((ends[0], iri(relation, terms.relations), ends[1]))
    if turtle:
        _Turtle(graph).serialize(written := io.BytesIO())
        return written.getvalue().decode()
    return "".join(f"{x}\n" for x in sorted(graph.serialize(format="nt").split("\n")) if x)


class _Turtle(TurtleSerializer):
    @override
    def label(self, node: Any, position: int) -> str:
        """rdflib would round a double to seven digits."""
        if isinstance(node, rdflib.Literal):
            return node.n3(self.store.namespace_manager)
        return super().label(node, position)


def _literal(text: str, datatype: str = "", language: str = "") -> rdflib.Literal:
    return rdflib.Literal(text, language or None, datatype or None, normalize=False)


def _new_literal(name: str, usual: tuple[str, str] | None = None) -> rdflib.Literal:
    """A number, a date or text. `usual` is the datatype and language of the relation's others."""
    text = re.sub(r'(?s)^"(.+)"$', r"\1", name)
    datatype, language = usual or (None, "")
    if datatype in ("", str(rdflib.XSD.string)):
        return _literal(text, datatype or "", language)
    if number := _NUMBER.fullmatch(text):
        kind = str(rdflib.XSD.decimal if number[1] else rdflib.XSD.integer)
        fitting = "#(?:double|float|decimal)$" + "|#gYear$" * (len(text) == 4 and not number[1])
        return _literal(text, datatype if datatype and re.search(fitting, datatype) else kind)
    plain = re.sub(r"(?<=[0-9])(?:st|nd|rd|th)\b|[,.]", "", text)
    for form in _DATES if re.search("[0-9]{4}", text) else ():
        with contextlib.suppress(ValueError):
            date = datetime.datetime.strptime(plain, form).date()
            return _literal(date.isoformat(), str(rdflib.XSD.date))
    return _literal(text)
