"""The statements of a Turtle or N-Triples file, in order and as they are spelt."""

from decimal import Decimal
from typing import Any, NamedTuple, override

from rdflib.plugins.parsers.notation3 import BadSyntax, RDFSink, SinkParser

from cyclekeras.errors import InputError
from cyclekeras.io.text import FilePath

XSD = "http://www.w3.org/2001/XMLSchema#"
_BARE_TYPES = {bool: "boolean", int: "integer", Decimal: "decimal"}


class Literal(NamedTuple):
    text: str
    datatype: str = ""
    language: str = ""


type Statement = tuple[str, str, Any]
"""The object is a `Literal`, an IRI, or a blank node such as `_:1`."""


def parse_turtle(text: str, path: FilePath) -> list[Statement]:
    """N-Triples is a part of Turtle. This parser is given a string, and follows no address."""
    sink = _Sink()
    parser = _Parser(sink, baseURI="file:///", turtle=True)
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


class _Parser(SinkParser):
    @override
    def nodeOrLiteral(self, argstr: str, i: int, res: Any) -> int:
        """rdflib would turn 02134 into 2134."""
        end = super().nodeOrLiteral(argstr, i, res)
        if end >= 0 and not isinstance(res[-1], str | tuple):
            res[-1] = Literal(
                argstr[i:end].split()[-1], XSD + _BARE_TYPES.get(type(res[-1]), "double")
            )
        return end


class _Sink(RDFSink):
    def __init__(self) -> None:
        super().__init__(None)  # type: ignore[arg-type]
        self.found: dict[Any, None] = {}

    @override
    def newSymbol(self, *args: str) -> Any:
        return args[0]

    @override
    def newBlankNode(self, *args: Any, **kwargs: Any) -> Any:
        self.counter += 1
        return f"_:{self.counter}"

    @override
    def newLiteral(self, s: str, dt: Any, lang: str | None) -> Any:
        return Literal(s, str(dt or ""), (lang or "").lower())

    @override
    def makeStatement(self, quadruple: Any, why: Any = None) -> None:
        # The keyword `a` comes as a pair.
        predicate, subject, object_ = (n[1] if type(n) is tuple else n for n in quadruple[1:])
        if not isinstance(subject, str) or not isinstance(predicate, str):
            raise ValueError("a literal can only be an object")
        self.found[subject, predicate, object_] = None
