"""A small generated corpus about made-up ships, ports and islands."""

import random

from cyclekeras.graph_text.corpus import Entry, Graph, Text, Triple, entities_of

# Relation: the kinds of its subject and object, and ways to say it after the subject.
# Without pairs, only their own words can tell two relations between the same kinds apart.
_RELATIONS = {
    "homePort": ("ship", "port", ["has its home port in {}", "calls {} its home port"]),
    "builtIn": ("ship", "port", ["was built in {}", "is a ship built in {}"]),
    "launchYear": ("ship", "year", ["was launched in {}", "has the launch year {}"]),
    "cargo": ("ship", "goods", ["carries {}", "has a cargo of {}", "is loaded with {}"]),
    "island": ("port", "island", ["lies on {}", "is a port on the island {}", "is found on {}"]),
    "foundingYear": ("port", "year", ["was founded in {}", "has the founding year {}"]),
    "mainExport": ("island", "goods", ["exports {}", "has a main export of {}"]),
    "capital": ("island", "port", ["is governed from {}", "has its capital in {}"]),
}
_GOODS = ["tea", "salt", "timber", "copper", "wool", "rice", "cocoa", "marble", "olive_oil"]
_SYLLABLES = ["ka", "lor", "mi", "ven", "tu", "sar", "no", "bel", "dra", "fi", "gom", "ru"]


def toy_corpus(size: int, seed: int = 0) -> list[Entry]:
    """Generates `size` graphs of one to three triples, each with two texts.

    They are about made-up ships, ports and islands, whose names are drawn afresh for each graph.
    The corpus has the form of WebNLG, and needs no download.

    Example:
        >>> (entry,) = ck.data.toy_corpus(1, seed=1)
        >>> [tuple(triple) for triple in entry.graph]
        [('MS_Filor', 'cargo', 'copper'), ('MS_Filor', 'builtIn', 'Port_Kano')]
        >>> entry.texts[0].text
        'MS Filor has a cargo of copper and was built in Port Kano.'
    """
    rng = random.Random(seed)
    graphs = (tuple(_draw_graph(rng)) for _ in range(size))
    return [Entry(graph, (_draw_text(graph, rng), _draw_text(graph, rng))) for graph in graphs]


def _draw_name(kind: str, rng: random.Random) -> str:
    word = "".join(rng.sample(_SYLLABLES, 2)).capitalize()
    names = {"ship": f"MS_{word}", "port": f"Port_{word}", "island": f"{word}_Rock"}
    return (names | {"year": str(rng.randrange(1900, 2000)), "goods": rng.choice(_GOODS)})[kind]


def _draw_graph(rng: random.Random) -> list[Triple]:
    root_kind = rng.choice(["ship", "ship", "port", "island"])
    kinds = {_draw_name(root_kind, rng): root_kind}
    triples: list[Triple] = []
    for _ in range(rng.randint(1, 3)):
        used = {relation for _, relation, _ in triples}
        options = [
            (name, relation)
            for name, kind in kinds.items()
            for relation, (subject_kind, _, _) in _RELATIONS.items()
            if subject_kind == kind and relation not in used
        ]
        subject, relation = rng.choice(options)
        # Now and then a ship was built in its home port: two relations on one pair.
        object_kind = _RELATIONS[relation][1]
        ports = [name for name, kind in kinds.items() if kind == object_kind == "port"]
        object_ = rng.choice([*ports, _draw_name(object_kind, rng)])
        if object_ != subject:
            kinds[object_] = object_kind
            triples.append(Triple(subject, relation, object_))
    return triples


def _draw_text(graph: Graph, rng: random.Random) -> Text:
    clauses: dict[str, list[str]] = {}
    for subject, relation, object_ in graph:
        clauses.setdefault(subject, []).append(rng.choice(_RELATIONS[relation][2]).format(object_))
    sentences = [f"{s} {' and '.join(rng.sample(c, len(c)))}." for s, c in clauses.items()]
    return Text(" ".join(sentences).replace("_", " "), entities_of(graph))
