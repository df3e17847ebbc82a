"""Runs a trained `GraphText` over lists of strings, in batches of like size."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import keras
import numpy as np
from keras import ops

from cyclekeras.graph_text.corpus import Fact, Graph, Text, Triple, entities_of
from cyclekeras.graph_text.extraction.schema import as_schema, as_threshold
from cyclekeras.graph_text.preprocessing.bucketing import (
    encode_graphs,
    encode_texts,
    graph_size,
    size_buckets,
    text_size,
)
from cyclekeras.graph_text.preprocessing.features import Features, map_features
from cyclekeras.graph_text.preprocessing.preprocessor import Names, Tagger
from cyclekeras.graph_text.preprocessing.string_ops import pad_rows, pad_to, power_of_two, trim


class RoundTrip(NamedTuple):
    """A text for a graph, and what extraction makes of it.

    Attributes:
        faithfulness: The F1, from 0 to 1, of the extracted triples against the graph.
        dropped: The graph's triples that did not come back.
        invented: The extracted triples that the graph lacks.

    Example:
        >>> ck.models.RoundTrip("MS Ada carries tea.", 1.0, dropped=[], invented=[]).faithfulness
        1.0
    """

    text: str
    faithfulness: float
    dropped: list[Triple]
    invented: list[Triple]


class Translator:
    """Calls a model's compiled inference functions. `GraphText` documents the methods."""

    def __init__(self, model: Any) -> None:
        self._model = model
        self._preprocessor, self._written_together = model.preprocessor, model.written_together
        self._write, self._read, self._tagger = map(
            model.traced, ("write_variation", "read", "tag")
        )
        self._tag: Tagger | None = None if model.tagger is None else self._tags

    def verbalize(
        self, graphs: Sequence[Graph], variations: int, seed: int, distinct: bool
    ) -> list[list[str]]:
        results: list[list[str]] = []
        for draws in self._candidates(graphs, variations, seed):
            results.append(texts := [])
            for beams in draws:
                texts.append(next((t for t in beams if not distinct or t not in texts), beams[0]))
        return results

    def rank(self, graphs: Sequence[Graph], variations: int, seed: int) -> list[list[RoundTrip]]:
        candidates = [
            list(dict.fromkeys(text for texts in zip(*draws, strict=True) for text in texts))
            for draws in self._candidates(graphs, variations, seed)
        ]
        repeated = [graph for graph, texts in zip(graphs, candidates, strict=True) for _ in texts]
        trips = iter(self.round_trips(repeated, [text for texts in candidates for text in texts]))
        return [
            sorted([next(trips) for _ in texts], key=lambda trip: -trip.faithfulness)[:variations]
            for texts in candidates
        ]

    def round_trips(self, graphs: Sequence[Graph], texts: Sequence[str]) -> list[RoundTrip]:
        given = [Text(text, entities_of(g)) for text, g in zip(texts, graphs, strict=True)]
        trips = []
        for graph, text, facts in zip(graphs, texts, self.facts(self.find(given)), strict=True):
            found = [fact.triple for fact in facts]
            dropped = [triple for triple in graph if triple not in found]
            invented = [triple for triple in found if triple not in graph]
            score = 1 - (len(dropped) + len(invented)) / max(1, len(graph) + len(found))
            trips.append(RoundTrip(text, score, dropped, invented))
        return trips

    def find(self, texts: Sequence[Text]) -> list[Text]:
        """The texts with the listed entities that they mention, and the other names in them."""
        results = list(texts)
        for chunk in size_buckets(texts, text_size):
            strings = self._preprocessor.str_ops.strings([texts[i].text for i in chunk])
            listed = pad_rows([texts[i].entities for i in chunk], "", object)
            found = self._preprocessor.mentioned_entities(strings, listed, self._tag)
            for position, names in zip(chunk, found, strict=True):
                results[position] = Text(texts[position].text, tuple({n: 0 for n in names if n}))
        return results

    def facts(
        self,
        texts: Sequence[Text],
        relations: Sequence[str] | None = None,
        threshold: float | None = None,
    ) -> list[list[Fact]]:
        names = self._preprocessor.str_ops.strings(as_schema(self._model, relations))
        schema = self._preprocessor.encode_relations(names)
        least = np.float32(as_threshold(self._model, threshold))
        results: list[list[Fact]] = [[] for _ in texts]
        for chunk in size_buckets(texts, text_size):
            features, entities = encode_texts(
                self._preprocessor, [texts[i] for i in chunk], tag=self._tag
            )
            found = self._read(_round_up(features), schema, least)
            found = {name: ops.convert_to_numpy(part)[: len(chunk)] for name, part in found.items()}
            triples = np.stack(self._preprocessor.decode_triples(found, entities, names), axis=-1)
            for position, row, sure in zip(chunk, triples, found["confidence"], strict=True):
                rows = zip(row, sure.tolist(), strict=False)
                results[position] = [Fact(Triple(*t), p, (0, 0), (0, 0)) for t, p in rows if t[1]]
        return results

    def _tags(self, text: Features) -> np.ndarray:
        rows, length = text["words"].shape
        return ops.convert_to_numpy(self._tagger(_round_up(text)))[:rows, :length]

    def _candidates(
        self, graphs: Sequence[Graph], variations: int, seed: int
    ) -> list[list[Sequence[str]]]:
        """For each graph and each variation, the texts of the beams."""
        results: list[list[Sequence[str]]] = [[] if g else [[""]] * variations for g in graphs]
        stated = [position for position, graph in enumerate(graphs) if graph]
        for chunk in size_buckets(stated, lambda p: graph_size(graphs[p]), self._written_together):
            positions = [stated[i] for i in chunk]
            features, nodes = encode_graphs(self._preprocessor, [graphs[p] for p in positions])
            padded = _round_up(features)
            for variation in range(variations):
                tokens = self._write(padded, np.int32(variation), np.int32(seed % 2**31))
                tokens = trim(np, ops.convert_to_numpy(tokens)[: len(chunk)])
                written = self._preprocessor.decode_texts(
                    tokens, _renumbered(nodes, features, padded)
                )
                for position, beams in zip(positions, written, strict=True):
                    results[position].append(beams)
        return results


def _round_up(features: Features) -> Features:
    """JAX compiles for every shape, so there sizes go up to powers of two."""
    if keras.backend.backend() != "jax":
        return features
    return map_features(lambda x: pad_to(x, [max(8, power_of_two(n)) for n in x.shape]), features)


def _renumbered(nodes: Names, features: Features, padded: Features) -> Names:
    """Relations are numbered after the entities, so padding the entities moves them."""
    entities, room = (f["entity_words"].shape[1] for f in (features, padded))
    return Names(nodes.strings, np.insert(nodes.index, [entities] * (room - entities), 0, axis=1))
