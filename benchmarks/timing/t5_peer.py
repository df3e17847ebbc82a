"""T5-small, for the comparison with `transformers`.

`whole` cases are what a user runs: a step of both cycles, or `verbalize`. `bare` cases are plain
sequence-to-sequence work on one padded batch, with the whole vocabulary and frozen embeddings.
"""

import functools
import itertools
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import keras
import numpy as np
from keras import ops

import cyclekeras as ck
from cyclekeras.backend import Tensor
from cyclekeras.decoding import search
from timing import clocks, graph_text, options, t5

BATCH, SOURCE_LENGTH, TARGET_LENGTH, NEW_TOKENS = 32, 123, 89, 40
GRAPHS = 128


class BareT5(ck.training.Model):
    """Sequence-to-sequence training and decoding on `layers.T5`."""

    term_names = ("text",)

    def __init__(self, dtype: str) -> None:
        super().__init__(dtype=dtype)
        self.t5 = ck.layers.T5(ck.models.load_t5(ck.models.T5Preset.t5)[0], dtype=dtype)
        self.built = True
        self.compile(keras.optimizers.Adam(1e-5))

    @property
    def parts(self) -> dict[str, Any]:
        return {}

    def decoder_and_head(self, source: Tensor) -> tuple[Any, Callable[[Tensor], Tensor]]:
        t5 = self.t5
        table = t5.floats(ops.transpose(t5.output_vectors(ops.arange(t5.backbone.vocabulary_size))))

        def head(states: Tensor) -> Tensor:
            logits = ops.matmul(t5.floats(ops.reshape(states, (-1, t5.width))), table)
            return ops.reshape(ops.cast(logits, "float32"), (*states.shape[:2], -1))

        return t5.decoder(t5.encode(t5.embed(source), source != 0), source != 0), head

    def loss_terms(self, data: Any, seed: Tensor, training: bool) -> dict[str, Tensor]:
        decoder, head = self.decoder_and_head(data["source"])
        logits = head(decoder(self.t5.embed(ops.pad(data["target"][:, :-1], [[0, 0], [1, 0]]))))
        nll = ops.sparse_categorical_crossentropy(data["target"], logits, from_logits=True)
        return {"text": ops.where(data["target"] != 0, nll, 0.0)}

    def generate(self, beams: int, source: Tensor) -> Tensor:
        decoder, head = self.decoder_and_head(source)

        def step(state: Any, last: Tensor, position: Tensor) -> tuple[Tensor, Any]:
            states, *state = decoder.step(self.t5.embed(last), position, *state)
            return ops.log_softmax(head(states)), state

        lineage, cache = decoder.start(NEW_TOKENS, beams)
        return search(step, lineage, NEW_TOKENS, -1, beams, shared=cache).tokens


def cases(folder: Path) -> clocks.Cases:
    bare = functools.cache(lambda: BareT5(options.DTYPE.value))
    ids = np.random.default_rng(0).integers(3, 32_000, (BATCH, SOURCE_LENGTH), "int32")
    batch = {"source": ids, "target": ids[:, :TARGET_LENGTH]}
    graphs = [entry.graph for entry in graph_text.queries()]

    def generate(beams: int) -> clocks.Row:
        function = ck.backend.compiled(partial(bare().generate, beams), bare())
        return clocks.on_rows("graphs", [BATCH], lambda rows: np.asarray(function(rows)), ids)

    def beam() -> Any:
        # The peer does not read its texts back.
        unchecked = partial(t5.model().verbalize, check=False)
        return clocks.on_rows("graphs", [GRAPHS], unchecked, graphs)

    yield "whole/beam", beam
    yield "whole/step", lambda: graph_text.steps(t5.model(), [BATCH], [8])
    yield "bare/greedy", partial(generate, 1)
    yield "bare/beam", partial(generate, 5)
    yield "bare/step", lambda: clocks.steps(bare(), [BATCH], lambda _: itertools.repeat(batch), [2])
