"""The XML format of the WebNLG challenges and of the enriched corpus."""

import os
from xml.etree.ElementTree import Element, ParseError, TreeBuilder
from xml.parsers.expat import ErrorString

from defusedxml import DefusedXmlException
from defusedxml.ElementTree import XMLParser

from cyclekeras.errors import InputError, located
from cyclekeras.graph_text.corpus import Entry, Text, as_graph, as_paired_text, entities_of


def parse_entries(xml: str, path: str | os.PathLike[str]) -> list[tuple[int, Element]]:
    """Each `<entry>` element with its line."""
    entries = []

    def make_element(tag: str, attributes: dict[str, str]) -> Element:
        element = Element(tag.rpartition("}")[2].lower(), attributes)
        if element.tag == "entry":
            entries.append((parser.parser.CurrentLineNumber + blank_lines, element))
        return element

    # An XML declaration has to come first, also after an editor has put a blank line above it.
    blank_lines = xml[: len(xml) - len(xml.lstrip())].count("\n")
    parser = XMLParser(target=TreeBuilder(element_factory=make_element))
    # Like an entity, an attribute's declared default would be copied into every element.
    parser.parser.specified_attributes = True
    try:
        parser.feed(xml.lstrip())
        parser.close()
    except ParseError as error:
        line = error.position[0] + blank_lines
        raise InputError(f"broken XML: {ErrorString(error.code)}", path, line) from None
    except DefusedXmlException:
        raise InputError("XML that declares its own entities is not read", path) from None
    return entries


def parse_webnlg(xml: str, path: str | os.PathLike[str]) -> list[Entry]:
    """The entries, each text listing the entities of its graph."""
    entries = []
    for line, element in parse_entries(xml, path):
        with located(path, line):
            graph = as_graph([_parts(_content(triple)) for triple in element.iter("mtriple")])
            if not graph:
                raise InputError("the entry has no <mtriple>")
            wordings = (_content(next(lex.iter("text"), lex)) for lex in element.iter("lex"))
            texts = [as_paired_text(Text(w, entities_of(graph))) for w in wordings if w.strip()]
            entries.append(Entry(graph, tuple(texts), element.get("category", "")))
    return entries


def _content(element: Element) -> str:
    """All the text, also that after a tag such as <b>."""
    return "".join(element.itertext())


def _parts(triple: str) -> list[str]:
    """A name may hold a bar, if the bars between the parts have spaces around them."""
    spaced = triple.split(" | ")
    return spaced if len(spaced) == 3 else triple.split("|")
