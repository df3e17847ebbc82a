"""A score for extraction that needs no pairs: do the words and the names tell the same story?"""

from collections.abc import Iterable, Sequence
from typing import Any

from cyclekeras.graph_text.corpus import Graph, Text, Triple
from cyclekeras.graph_text.translator import Translator

type Role = tuple[str, str, bool]
"""A name, a relation, and whether the name is its subject."""

_FEWEST_NAMES = 20


def name_agreement(model: Any, texts: Sequence[Text], graphs: Iterable[Graph]) -> float | None:
    """How well the model reads texts with their names hidden, by the names' roles in the graphs.

    If the reader makes a hidden name the object of `capital`, and some graph has it there too, that
    agrees. The result is an F1 in percent: its precision is over the roles given to names that the
    graphs know, and its recall over those names. None if fewer than 20 such names are mentioned.

    Example:
        >>> texts, graphs = ck.data.unpair(ck.data.toy_corpus(20))
        >>> untrained = ck.models.GraphTextPreset(8, 1, reader="lstm").build(texts, graphs)
        >>> ck.metrics.name_agreement(untrained, texts, graphs) < 20
        True
    """
    texts = model.with_entities(texts)
    mentioned = {name for text in texts for name in text.entities}
    true = {role for graph in graphs for role in _roles(graph) if role[0] in mentioned}
    known = {name for name, *_ in true}
    found = Translator(model).facts(texts, hide_names=True)
    given = [{r for r in _roles(fact.triple for fact in row) if r[0] in known} for row in found]
    names = sum(len(known.intersection(text.entities)) for text in texts)
    if names < _FEWEST_NAMES:
        return None
    precision = sum(len(roles & true) for roles in given) / max(1, sum(map(len, given)))
    recall = sum(len({name for name, *_ in roles & true}) for roles in given) / names
    return 200 * precision * recall / ((precision + recall) or 1)


def _roles(triples: Iterable[Triple]) -> Iterable[Role]:
    return (role for s, r, o in triples for role in ((s, r, True), (o, r, False)))
