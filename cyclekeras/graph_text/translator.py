"""Runs a trained `GraphText` over lists of strings, in batches of like size."""

import functools
from collections.abc import Sequence
from typing import Any, NamedTuple

import keras
import numpy as np
from keras import ops

from cyclekeras.graph_text.corpus import Fact, Graph, Text, Triple
from cyclekeras.graph_text.extraction import claims
from cyclekeras.graph_text.extraction.documents import as_vectors
from cyclekeras.graph_text.extraction.facts import Facts, read_facts
from cyclekeras.graph_text.extraction.mentions import Listed, find_mentions
from cyclekeras.graph_text.extraction.passages import plain_passages
from cyclekeras.graph_text.extraction.schema import as_schema, as_threshold, reads_names
from cyclekeras.graph_text.extraction.words import words_of
from cyclekeras.graph_text.preprocessing.attributes import Triples, as_triples
from cyclekeras.graph_text.preprocessing.bucketing import size_buckets
from cyclekeras.graph_text.preprocessing.features import Features, map_features
from cyclekeras.graph_text.preprocessing.preprocessor import Names, Tagger
from cyclekeras.graph_text.preprocessing.string_ops import Strings, pad_to, power_of_two, trim
from cyclekeras.graph_text.writing.composition import compose


class RoundTrip(NamedTuple):
    """A text for a graph, and what the reader makes of it.

    Attributes:
        faithfulness: From 0 to 1, by the text's worst fault. Below 0.5, the lists name one.
        dropped: The graph's triples that the text does not state.
        invented: The triples that the text states and the graph lacks.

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
        self, graphs: Sequence[Graph], variations: int, seed: int, distinct: bool, check: bool
    ) -> list[list[str]]:
        results: list[list[str]] = [[] for _ in graphs]
        read = self._read_claims if check and reads_names(self._model) else None

        def write(variation: int, rows: np.ndarray, pieces: Strings) -> Strings:
            candidates = self._beams(pieces, variation, seed)
            for row, beams in zip(rows, candidates, strict=True) if distinct and variation else ():
                beams[:] = sorted(beams, key=lambda beam: any(beam in t for t in results[row]))
            return candidates

        for variation in range(variations):
            writer = functools.partial(write, variation)
            written = compose(self._preprocessor, writer, read, as_triples(graphs), len(graphs))
            for texts, text in zip(results, written, strict=True):
                texts.append(text)
        return results

    def rank(self, graphs: Sequence[Graph], variations: int, seed: int) -> list[list[RoundTrip]]:
        written = self.verbalize(graphs, variations, seed, distinct=True, check=True)
        candidates = [list(dict.fromkeys(texts)) for texts in written]
        repeated = [graph for graph, texts in zip(graphs, candidates, strict=True) for _ in texts]
        trips = iter(self.round_trips(repeated, [text for texts in candidates for text in texts]))
        return [
            sorted([next(trips) for _ in texts], key=lambda trip: -trip.faithfulness)
            for texts in candidates
        ]

    def round_trips(self, graphs: Sequence[Graph], texts: Sequence[str]) -> list[RoundTrip]:
        if len(graphs) != len(texts):
            raise ValueError(f"Give a text for each of the {len(graphs)} graphs, not {len(texts)}.")
        if not texts:
            return []
        strings, stated = self._preprocessor.str_ops.strings(texts), as_triples(graphs)
        scores, dropped, facts, invented = claims.judge(
            self._preprocessor, self._read_claims, strings, stated
        )
        trips = [
            RoundTrip(t, round(float(s), 3), [], []) for t, s in zip(texts, scores, strict=True)
        ]
        for row, *triple in zip(*(part[dropped] for part in stated), strict=True):
            trips[row].dropped.append(Triple(*triple))
        for row, *triple in zip(*(part[invented] for part in facts[:4]), strict=True):
            trips[row].invented.append(Triple(*triple))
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
        hide_names: bool = False,
    ) -> list[list[Fact]]:
        names = self._preprocessor.str_ops.strings(as_schema(self._model, relations))
        read = functools.partial(self._triples, as_threshold(self._model, threshold), hide_names)
        results: list[list[Fact]] = [[] for _ in texts]
        if texts:
            found = read_facts(
                self._preprocessor, self._tag, read, *as_vectors(texts), names, as_triples([])
            )
            for row, s, r, o, confidence, *ends in zip(*(x.tolist() for x in found), strict=True):
                spans = (ends[0], ends[1]), (ends[2], ends[3])
                results[row].append(Fact(Triple(s, r, o), confidence, *spans))
        return results

    def _read_claims(self, texts: Strings, listed: Listed, stated: Triples) -> Facts:
        names = self._preprocessor.str_ops.strings(as_schema(self._model, None))
        read = functools.partial(self._triples, claims.THRESHOLD, False)
        return read_facts(self._preprocessor, self._tag, read, texts, listed, names, stated)

    def _triples(
        self, threshold: float, hide_names: bool, text: Features, schema: Features
    ) -> Features:
        if hide_names:
            text = text | {"entity_words": self._preprocessor.word_shapes[text["entity_words"]]}
            if "reader_names" in text:
                text["reader_names"] = 0 * text["reader_names"]
        found = self._read(_round_up(text), schema, np.float32(threshold))
        return map_features(lambda part: ops.convert_to_numpy(part)[: len(text["tokens"])], found)

    def _tags(self, text: Features) -> np.ndarray:
        rows, length = text["words"].shape
        return ops.convert_to_numpy(self._tagger(_round_up(text)))[:rows, :length]

    def _beams(self, pieces: Strings, variation: int, seed: int) -> Strings:
        """The texts (pieces, beams) of padded graphs."""
        sizes, order, texts = (pieces[..., 0] != "").sum(axis=1), [], []
        for chunk in size_buckets(sizes.tolist(), lambda size: 2 * size, self._written_together):
            features, nodes = self._preprocessor.encode_graphs(pieces[chunk, : sizes[chunk].max()])
            padded = _round_up(features)
            tokens = self._write(padded, np.int32(variation), np.int32(seed % 2**31))
            tokens = trim(np, ops.convert_to_numpy(tokens)[: len(chunk)])
            nodes = _renumbered(nodes, features, padded)
            texts.append(self._preprocessor.decode_texts(tokens, nodes))
            order += chunk
        return np.concatenate(texts)[np.argsort(order)]


def _round_up(features: Features) -> Features:
    """JAX compiles for every shape, so there sizes go up to powers of two."""
    if keras.backend.backend() != "jax":
        return features
    return map_features(lambda x: pad_to(x, [max(8, power_of_two(n)) for n in x.shape]), features)


def _renumbered(nodes: Names, features: Features, padded: Features) -> Names:
    """Relations are numbered after the entities, so padding the entities moves them."""
    entities, room = (f["entity_words"].shape[1] for f in (features, padded))
    return Names(nodes.strings, np.insert(nodes.index, [entities] * (room - entities), 0, axis=1))
