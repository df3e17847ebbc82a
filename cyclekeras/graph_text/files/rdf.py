"""RDF in Turtle or N-Triples, as a graph for each subject."""

import math
import os
import re
from collections import Counter
from collections.abc import Iterator
from typing import Any
from urllib.parse import unquote

from rdflib import RDF, RDFS, SKOS, BNode, Literal
from rdflib.plugins.parsers.notation3 import BadSyntax, RDFSink, SinkParser

from cyclekeras.errors import InputError, located
from cyclekeras.graph_text.corpus import MAX_TRIPLES, Graph, Triple, as_graph, as_name

type Node = Any
type Descriptions = dict[Node, list[tuple[Node, Node]]]

_LABELS = (SKOS.prefLabel, RDFS.label)
# DBpedia's and Wikipedia's own names may hold a slash, as AC/DC does.
_NAMESPACE = re.compile(r"^(?:[^#]*#|.*?/(?:resource|wiki)/|.*/|.*:)")


def parse_rdf(text: str, path: str | os.PathLike[str]) -> list[Graph]:
    """The graphs in the order of their subjects. A subject with too many triples gets several."""
    statements = _statements(text, path)
    labels = _labels(statements)
    about: Descriptions = {}
    for subject, predicate, object_ in statements:
        if not _is_label(predicate, object_):
            about.setdefault(subject, []).append((predicate, object_))
    unnamed = {s: about.pop(s) for s in list(about) if isinstance(s, BNode) and s not in labels}

    graphs = []
    for subject, facts in about.items():
        with located(f"{path}, {_name(subject, labels)[:80]}"):
            triples = list(dict.fromkeys(_triples(subject, facts, unnamed, labels)))
        size = math.ceil(len(triples) / (math.ceil(len(triples) / MAX_TRIPLES) or 1)) or 1
        graphs += [
            as_graph(triples[start : start + size]) for start in range(0, len(triples), size)
        ]
    for (predicate, _), *_ in unnamed.values():
        raise InputError(_nameless(f"with the property {_name(predicate, labels)}"), path)
    return [graph for graph in graphs if graph]


class _Statements(RDFSink):
    """Keeps the file's order, which an rdflib graph does not, and literals as they are spelt."""

    def __init__(self) -> None:
        super().__init__(None)  # type: ignore[arg-type]
        self.found: dict[tuple[Node, Node, Node], None] = {}

    def newLiteral(self, s: str, dt: Any, lang: str | None) -> Literal:
        return Literal(s, lang=lang)

    def makeStatement(self, quadruple: Any, why: Any = None) -> None:
        predicate, subject, object_ = (self.normalise(None, node) for node in quadruple[1:])
        self.found[subject, predicate, object_] = None


def _statements(text: str, path: str | os.PathLike[str]) -> list[tuple[Node, Node, Node]]:
    """N-Triples is a part of Turtle. This parser is given a string, and follows no address."""
    sink = _Statements()
    parser = SinkParser(sink, baseURI="file:///", turtle=True)
    try:
        parser.loadBuf(f"{text}\n")
    except BadSyntax as error:
        # Its own count of lines runs ahead wherever it looks at a line twice.
        line = text.rstrip().count("\n", 0, error._i if error._i >= 0 else None) + 1
        raise InputError(f"broken RDF: {error._why}", path, line) from None
    except RecursionError:
        raise InputError("broken RDF: nested too deeply", path) from None
    # For some faults, such as a file that is cut short, rdflib lets out whatever it runs into.
    except Exception as error:
        line = text.count("\n", 0, parser.startOfLine) + 1
        cause = "it ends inside a statement" if isinstance(error, IndexError) else str(error)[:200]
        raise InputError(f"broken RDF: {cause}", path, line) from None
    return list(sink.found)


def _is_label(predicate: Node, object_: Node) -> bool:
    return predicate in _LABELS and isinstance(object_, Literal)


def _labels(statements: list[tuple[Node, Node, Node]]) -> dict[Node, str]:
    """Of a node's labels, the one whose language most labels in the file have."""
    found = [(s, p, label) for s, p, label in statements if _is_label(p, label) and label.strip()]
    counts = Counter(label.language for *_, label in found)
    ranks = {language: rank for rank, (language, _) in enumerate(counts.most_common())}
    found.sort(key=lambda label: (ranks[label[2].language], _LABELS.index(label[1])))
    return {subject: str(label) for subject, _, label in reversed(found)}


def _name(node: Node, labels: dict[Node, str]) -> str:
    if node in labels or isinstance(node, Literal):
        return labels.get(node, str(node))
    return unquote(_NAMESPACE.sub("", node.rstrip("/#"))) or str(node)


def _triples(
    subject: Node, facts: list[tuple[Node, Node]], unnamed: Descriptions, labels: dict[Node, str]
) -> Iterator[Triple]:
    """What is said of a blank node without a label is said of the subject that it hangs on."""
    name, waiting = as_name(_name(subject, labels)), [("", *fact) for fact in reversed(facts)]
    while waiting:
        relation, predicate, object_ = waiting.pop()
        if predicate not in (RDF.first, RDF.rest) or not relation:
            relation = as_name(f"{relation} {_name(predicate, labels)}")
        if isinstance(object_, BNode) and object_ not in labels:
            if object_ not in unnamed:
                raise InputError(_nameless(f"under {relation}"))
            waiting += [(relation, *fact) for fact in reversed(unnamed.pop(object_))]
        elif object_ != RDF.nil:
            with located(relation):
                yield name, relation, as_name(_name(object_, labels))


def _nameless(where: str) -> str:
    return f"the blank node {where} needs a name; give it an rdfs:label or an IRI"
