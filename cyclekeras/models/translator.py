"""Runs a trained `GraphText` over lists of strings, in batches of like size."""

from collections.abc import Sequence
from typing import Any

import keras
import numpy as np
from keras import ops

from cyclekeras.backend import compiled
from cyclekeras.data.codec import Features, Names
from cyclekeras.data.corpus import Graph, Text, Triple
from cyclekeras.data.piles import chunks, encode_graphs, encode_texts, graph_size, pad_to, text_size


class Translator:
    """Holds a model's compiled inference functions. See `GraphText.verbalize` and `extract`."""

    def __init__(self, model: Any) -> None:
        self._codec = model.codec
        self._write = compiled(
            lambda g, k, seed: model.write(g, model.noise(k, seed)), model, varying=True
        )
        self._read = compiled(lambda text: model.classifier(text).mode(), model, varying=True)

    def verbalize(
        self, graphs: Sequence[Graph], variations: int, seed: int, distinct: bool
    ) -> list[list[str]]:
        results: list[list[str]] = [[] if graph else [""] * variations for graph in graphs]
        stated = [position for position, graph in enumerate(graphs) if graph]
        for chunk in chunks(stated, lambda position: graph_size(graphs[position])):
            positions = [stated[i] for i in chunk]
            features, nodes = encode_graphs(self._codec, [graphs[p] for p in positions])
            padded = _round_up(features)
            for variation in range(variations):
                tokens = self._write(padded, np.int32(variation), np.int32(seed % 2**31))
                tokens = ops.convert_to_numpy(tokens)[: len(chunk), : None if variation else 1]
                written = self._codec.decode_texts(tokens, _renumbered(nodes, features, padded))
                for position, beams in zip(positions, written, strict=True):
                    fresh = (
                        text for text in beams if not distinct or text not in results[position]
                    )
                    results[position].append(next(fresh, beams[0]))
        return results

    def extract(self, texts: Sequence[Text]) -> list[list[Triple]]:
        results: list[list[Triple]] = [[] for _ in texts]
        for chunk in chunks(texts, text_size):
            features, entities = encode_texts(self._codec, [texts[i] for i in chunk])
            found = self._read(_round_up(features))
            found = {name: ops.convert_to_numpy(part)[: len(chunk)] for name, part in found.items()}
            triples = np.stack(self._codec.decode_triples(found, entities), axis=-1)
            for position, row in zip(chunk, triples, strict=True):
                results[position] = [(s, r, o) for s, r, o in row if r]
        return results


def _round_up(features: Features) -> Features:
    """JAX compiles for every shape, so there sizes go up to powers of two."""
    if keras.backend.backend() != "jax":
        return features
    return {
        name: pad_to(values, [max(8, 1 << (size - 1).bit_length()) for size in values.shape])
        for name, values in features.items()
    }


def _renumbered(nodes: Names, features: Features, padded: Features) -> Names:
    """Relations are numbered after the entities, so padding the entities moves them."""
    entities, room = (f["entity_words"].shape[1] for f in (features, padded))
    return Names(nodes.strings, np.insert(nodes.index, [entities] * (room - entities), 0, axis=1))
