"""A small generated corpus about made-up ships, ports and islands."""

import random

from cyclekeras.graph_text.corpus import Entry, Text, Triple, entities_of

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
    """Graphs of one to three triples, each with two texts. Names are drawn afresh each time."""
    rng = random.Random(seed)
    entries = []
    for _ in range(size):
        graph = tuple(_draw_graph(rng))
        texts = tuple(Text(_draw_text(graph, rng), entities_of(graph)) for _ in range(2))
        entries.append(Entry(graph, texts))
    return entries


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
        again = [name for name, kind in kinds.items() if kind == _RELATIONS[relation][1] == "port"]
        object_ = rng.choice([*again, _draw_name(_RELATIONS[relation][1], rng)])
        if object_ != subject:
            kinds[object_] = _RELATIONS[relation][1]
            triples.append(Triple(subject, relation, object_))
    return triples


def _draw_text(graph: tuple[Triple, ...], rng: random.Random) -> str:
    clauses: dict[str, list[str]] = {}
    for subject, relation, object_ in graph:
        clauses.setdefault(subject, []).append(rng.choice(_RELATIONS[relation][2]).format(object_))
    sentences = [f"{s} {' and '.join(rng.sample(c, len(c)))}." for s, c in clauses.items()]
    return " ".join(sentences).replace("_", " ")
