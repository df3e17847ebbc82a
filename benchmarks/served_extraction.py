"""Served extraction beside the same encoder run by `transformers`, in sentences a second.

    python benchmarks/served_extraction.py RUN TEXTS

Ours goes from raw text to triples. The peer only tokenises and encodes, in padded batches of 32 in
the file's order: once with all its layers, and once with those that our reader uses.
"""

import json
import tempfile
import timeit
from collections.abc import Callable
from pathlib import Path

import tensorflow as tf
import torch
import transformers
from absl import app, flags

import cyclekeras as ck

_COUNT = flags.DEFINE_integer("count", 1000, "The number of texts.")
_PEER_BATCH = 32


def rate(work: Callable[[list[str]], object], texts: list[str]) -> int:
    """The best of three runs, which leaves out the first call's tracing."""
    return round(len(texts) / min(timeit.repeat(lambda: work(texts), number=1, repeat=3)))


def peer(name: str, layers: int | None) -> Callable[[list[str]], None]:
    tokenizer = transformers.AutoTokenizer.from_pretrained(name)
    depth = {"num_hidden_layers": layers} if layers else {}
    model = transformers.AutoModel.from_pretrained(name, **depth)

    @torch.inference_mode()
    def encode(texts: list[str]) -> None:
        for start in range(0, len(texts), _PEER_BATCH):
            batch = texts[start : start + _PEER_BATCH]
            model(**tokenizer(batch, padding=True, truncation=True, return_tensors="pt"))

    return encode


def main(arguments: list[str]) -> None:
    run = ck.training.Run(arguments[1])
    texts = [text.text for text in ck.data.read_texts(arguments[2])[: _COUNT.value]]
    model = run.load()
    with tempfile.TemporaryDirectory() as folder:
        model.export(path := Path(folder, "1"), verbose=False, include_names=True)
        served = tf.saved_model.load(str(path))

    def extract(texts: list[str]) -> object:
        entities = tf.fill([len(texts)], "[]")
        return served.signatures["extract_batch"](text=tf.constant(texts), entities=entities)

    name, layers = run.settings["reader"], model.classifier.encoder.depth
    rates = {
        "served": rate(extract, texts),
        "python": rate(model.extract, texts),
        "transformers": rate(peer(name, None), texts),
        f"transformers, {layers} layers": rate(peer(name, layers), texts),
    }
    print(json.dumps(rates))


if __name__ == "__main__":
    app.run(main)
