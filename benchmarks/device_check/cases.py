"""Every model on generated data."""

import dataclasses
import io
import itertools
import tempfile
from collections.abc import Callable, Iterable
from functools import partial
from typing import Any, NamedTuple

import numpy as np

import cyclekeras as ck
from cyclekeras.cycle_cvae.digit_tiles.data import digit_tiles

_QUERIES = 16
_T5_SUBWORDS = 250


class Case(NamedTuple):
    """A compiled model, and how to train and query it.

    Attributes:
        batches: Gives endless batches. They depend on whether the model uses XLA.
        outputs: The named results of this model, or of a reloaded one.
        fragile_term: The loss term whose gradient suffers most from rounding.
    """

    model: Any
    batches: Callable[[], Iterable[Any]]
    outputs: Callable[[Any], dict[str, Any]]
    fragile_term: str | None = None


def latent(kind: str, data: str, small: bool) -> Case:
    x = _rows(data)
    # Without pretraining, every step is the model's own and not a VAE's.
    preset = dataclasses.replace(ck.models.LatentPreset.for_data(kind, x), pretraining=0.0)
    if small:
        sizes: dict[str, Any] = {"encoder_hidden": (8,), "decoder_hidden": (8,), "width": 4}
        preset = dataclasses.replace(preset, batch=16, flow_steps=1, **sizes)
    model = preset.build(kind, x)
    model.fits_mixture_itself = False

    def outputs(model: Any) -> dict[str, Any]:
        codes = model.encode(x[:_QUERIES])
        return {"encode": codes, "decode": model.decode(codes)}

    batches = partial(_drawn, preset.batch, x)
    return Case(model, batches, outputs, "compatibility" if kind == "cygen" else None)


def cycle_labels(latent_size: int, small: bool) -> Case:
    x, y = digit_tiles()
    preset = ck.models.CyclePreset(latent_size=latent_size, **_cycle_sizes(small))
    return _cycle(preset.build(x, y.tolist()), x, y, preset.batch_size)


def cycle_values(small: bool) -> Case:
    import pandas as pd

    x, y = _rows("table"), _rows("plane")
    preset = ck.models.CyclePreset(**_cycle_sizes(small))
    return _cycle(preset.build(x, pd.DataFrame(y, columns=["a", "b"])), x, y, preset.batch_size)


def affine(small: bool) -> Case:
    model = ck.models.AffineCycleCVAE(6, 2, 4, tries=0, seed=0)
    model.build((None, 6))
    model.compile("adam", jit_compile=True)
    return _cycle(model, _rows("table"), _rows("plane"), 16 if small else 256)


def graph_text(kind: str, small: bool) -> Case:
    texts, graphs = ck.data.unpair(ck.data.toy_corpus(20 if small else 500))
    sizes: dict[str, Any] = {"width": 8} if small else {}
    if kind == "umt":
        model = ck.models.UMT.for_corpus(texts, graphs, **sizes)
        # As it comes, JAX would run it op by op, at seconds a step.
        model.compile(model.optimizer, jit_compile="auto")
    elif kind == "lstm":
        model = ck.models.GraphTextPreset(reader="lstm", **sizes).build(texts, graphs)
    else:
        with tempfile.TemporaryDirectory() as folder:
            _save_untrained_t5(folder, 16 if small else 128)
            preset = ck.models.T5Preset(t5=folder, reader="lstm", **sizes)
            model = preset.take_over(preset.build(texts, graphs), texts)
    # Queries of one size share a compilation.
    asked = [graph[:1] for graph in graphs[:_QUERIES]]
    read = sorted(texts, key=lambda text: len(text.text))[:_QUERIES]

    def outputs(model: Any) -> dict[str, Any]:
        found = {"verbalize": model.verbalize(asked), "extract": model.extract(read)}
        return {name: np.array([*map(str, rows)]) for name, rows in found.items()}

    def batches() -> Iterable[Any]:
        drawn = model.batches(texts, graphs)
        # UMT does not bound the number of its shapes, so it repeats a batch of each language.
        return itertools.cycle(itertools.islice(drawn, 2)) if kind == "umt" else drawn

    return Case(model, batches, outputs)


# The slowest first, so that they run together.
CASES: dict[str, Callable[[bool], Case]] = {
    "graph_text": partial(graph_text, "lstm"),
    "t5": partial(graph_text, "t5"),
    "umt": partial(graph_text, "umt"),
    "cygen_images": partial(latent, "cygen", "images"),
    "cygen_table": partial(latent, "cygen", "table"),
    "cygen_plane": partial(latent, "cygen", "plane"),
    **{kind: partial(latent, kind, "table") for kind in ("vae", "dae", "bigan", "gibbsnet")},
    "cycle_cvae": partial(cycle_labels, 4),
    "cycle_base": partial(cycle_labels, 0),
    "cycle_values": cycle_values,
    "affine": affine,
}


def _rows(data: str) -> np.ndarray:
    if data == "images":
        return digit_tiles()[0]
    seeds = range(3) if data == "table" else [3]
    return np.hstack([ck.data.pinwheel(2000, seed)[0] for seed in seeds]).astype("float32")


def _drawn(size: int, *sides: np.ndarray) -> Iterable[tuple[np.ndarray, ...]]:
    rng = np.random.default_rng(0)
    while True:
        yield tuple(rng.choice(side, size, replace=size > len(side)) for side in sides)


def _cycle_sizes(small: bool) -> dict[str, Any]:
    return {"width": 8, "depth": 1, "batch_size": 16, "steps_per_execution": 1} if small else {}


def _cycle(model: Any, x: np.ndarray, y: np.ndarray, batch_size: int) -> Case:
    def outputs(model: Any) -> dict[str, Any]:
        return {"infer": model.infer(x[:_QUERIES]), "sample": model.sample(y[:_QUERIES], seed=0)}

    return Case(model, partial(_drawn, batch_size, x, y), outputs, "marginal")


def _save_untrained_t5(folder: str, width: int) -> None:
    import keras
    import keras_hub
    import sentencepiece

    proto = io.BytesIO()
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=(text.text for entry in ck.data.toy_corpus(500) for text in entry.texts),
        model_writer=proto,
        vocab_size=_T5_SUBWORDS,
        character_coverage=1,
        num_threads=1,
        minloglevel=2,
        **{"pad_id": 0, "eos_id": 1, "unk_id": 2, "bos_id": -1},
    )
    backbone = keras_hub.models.T5Backbone(_T5_SUBWORDS, 2, 4, width, 4 * width)
    # KerasHub starts all embeddings nearly alike, and training leaves them frozen.
    backbone.token_embedding.embeddings.assign(keras.random.normal((_T5_SUBWORDS, width)))
    backbone.save_to_preset(folder)
    keras_hub.models.T5Tokenizer(proto.getvalue()).save_to_preset(folder)
