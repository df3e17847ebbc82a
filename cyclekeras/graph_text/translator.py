"""Runs a trained `GraphText` over lists of strings, in batches of like size."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import keras
import numpy as np
from keras import ops

from cyclekeras.graph_text.corpus import Fact, Graph, Text, Triple, entities_of
from cyclekeras.graph_text.extraction.documents import as_vectors
from cyclekeras.graph_text.extraction.facts import read_facts
from cyclekeras.graph_text.extraction.mentions import find_mentions
from cyclekeras.graph_text.extraction.passages import plain_passages
from cyclekeras.graph_text.extraction.schema import as_schema, as_threshold
from cyclekeras.graph_text.extraction.words import words_of
from cyclekeras.graph_text.preprocessing.bucketing import encode_graphs, graph_size, size_buckets
from cyclekeras.graph_text.preprocessing.features import Features, map_features
from cyclekeras.graph_text.preprocessing.preprocessor import Names, Tagger
from cyclekeras.graph_text.preprocessing.string_ops import pad_to, power_of_two, trim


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
        trips, read = [], self.facts(given, search_all=True)
        for graph, text, facts in zip(graphs, texts, read, strict=True):
            found = [fact.triple for fact in facts]
            dropped = [triple for triple in graph if triple not in found]
            invented = [triple for triple in found if triple not in graph]
            score = 1 - (len(dropped) + len(invented)) / max(1, len(graph) + len(found))
            trips.append(RoundTrip(text, score, dropped, invented))
        return trips

    def find(self, texts: Sequence[Text]) -> list[Text]:
        """The texts with the listed entities that they mention, and the other names in them."""
        if not texts:
            return []
        str_ops, (strings, listed) = self._preprocessor.str_ops, as_vectors(texts)
        words = words_of(str_ops, strings)
        passages = plain_passages(str_ops, words)
        spans = find_mentions(self._preprocessor, self._tag, words, passages, listed, True)
        names: list[dict[str, None]] = [{} for _ in texts]
        for row, name in zip(words.text[spans.start], spans.name, strict=True):
            names[row][name] = None
        return [Text(text.text, tuple(found)) for text, found in zip(texts, names, strict=True)]

    def facts(
        self,
        texts: Sequence[Text],
        relations: Sequence[str] | None = None,
        threshold: float | None = None,
        search_all: bool = False,
        hide_names: bool = False,
    ) -> list[list[Fact]]:
        names = self._preprocessor.str_ops.strings(as_schema(self._model, relations))
        schema = self._preprocessor.encode_relations(names)
        least = np.float32(as_threshold(self._model, threshold))

        def read(text: Features) -> Features:
            if hide_names:
                text = text | {"entity_words": self._preprocessor.word_shapes[text["entity_words"]]}
                if "reader_names" in text:
                    text["reader_names"] = 0 * text["reader_names"]
            found, rows = self._read(_round_up(text), schema, least), len(text["tokens"])
            return map_features(lambda part: ops.convert_to_numpy(part)[:rows], found)

        results: list[list[Fact]] = [[] for _ in texts]
        if texts:
            found = read_facts(
                self._preprocessor, self._tag, read, *as_vectors(texts), names, search_all
            )
            for row, s, r, o, confidence, *ends in zip(*(x.tolist() for x in found), strict=True):
                spans = (ends[0], ends[1]), (ends[2], ends[3])
                results[row].append(Fact(Triple(s, r, o), confidence, *spans))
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
