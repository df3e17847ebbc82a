"""T5 beside `transformers`, in examples a second. Prints one JSON line a case.

    python benchmarks/t5.py runs/t5

RUN is a finished T5 run on WebNLG. Needs the extras `t5` and `reference`.

`whole` cases time what a user runs. Ours is a step of both cycles, or `predict`, with the run's
weights. Theirs is supervised fine-tuning as usual: float32, shuffled batches, dropout and AdamW.
It generates as many tokens as the batch's longest reference has.

`bare` cases give both the same padded batch, the whole vocabulary, frozen embeddings and no
dropout, and generate 40 tokens.
"""

import argparse
import itertools
import json
import time
from collections.abc import Callable, Sequence
from typing import Any

import keras
import numpy as np
import torch
import transformers
from keras import ops

import cyclekeras as ck
from cyclekeras.backend import Tensor, as_pipeline, compiled
from cyclekeras.decoding import search

BATCH = 32
NEW_TOKENS = 40


class BareT5(ck.training.Model):
    """Plain sequence-to-sequence training and decoding."""

    term_names = ("text",)
    parts: Any = {}  # noqa: RUF012

    def __init__(self, name: str, dtype: str) -> None:
        super().__init__(dtype=dtype)
        self.t5 = ck.layers.T5(ck.models.load_t5(name)[0], dtype=dtype)
        self.built = True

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
        surprise = ops.sparse_categorical_crossentropy(data["target"], logits, from_logits=True)
        return {"text": ops.where(data["target"] != 0, surprise, 0.0)}

    def generate(self, source: Tensor, beams: int) -> Tensor:
        decoder, head = self.decoder_and_head(source)

        def step(state: Any, last: Tensor, position: Tensor) -> tuple[Tensor, Any]:
            states, *state = decoder.step(self.t5.embed(last), position, *state)
            return ops.log_softmax(head(states)), state

        lineage, cache = decoder.start(NEW_TOKENS, beams)
        return search(step, lineage, NEW_TOKENS, -1, beams, shared=cache).tokens


class Peer:
    """`transformers`' T5."""

    def __init__(self, name: str, bare: bool = False, bfloat16: bool = False) -> None:
        options = {"dropout_rate": 0.0} if bare else {}
        self.model = transformers.T5ForConditionalGeneration.from_pretrained(name, **options)
        self.model.shared.requires_grad_(not bare)
        self.optimizer = torch.optim.AdamW(self.model.parameters(), 1e-5, fused=True)
        self.precision = torch.autocast("cpu", torch.bfloat16, enabled=bfloat16)

    def step(self, batch: dict[str, np.ndarray]) -> None:
        source, target = (torch.tensor(batch[name]).long() for name in ("source", "target"))
        with self.precision:
            labels = target.masked_fill(target == 0, -100)
            loss = self.model.train()(source, source != 0, labels=labels).loss
        loss.backward()
        self.optimizer.step()
        self.optimizer.zero_grad()

    def generate(self, source: np.ndarray, beams: int, length: int) -> None:
        ids, limits = torch.tensor(source).long(), ("min_new_tokens", "max_new_tokens")
        with self.precision:
            options = dict.fromkeys(limits, length) | {"num_beams": beams}
            self.model.eval().generate(ids, attention_mask=ids != 0, **options)


def usual_batches(name: str, entries: Sequence[ck.data.Entry]) -> list[dict[str, np.ndarray]]:
    tokenizer = transformers.AutoTokenizer.from_pretrained(name)
    rules = ck.models.RuleBased()

    def ids(texts: list[str]) -> np.ndarray:
        return tokenizer(texts, padding=True, return_tensors="np").input_ids.astype("int32")

    groups = [entries[start : start + BATCH] for start in range(0, len(entries), BATCH)]
    return [
        {
            "source": ids(rules.predict([entry.graph for entry in group])),
            "target": ids([entry.texts[0].text for entry in group]),
        }
        for group in groups
    ]


def rate(work: Callable[[Any], Any], batches: Sequence[Any], rows: int = BATCH) -> float:
    """Examples a second, over all the batches but the first."""
    work(batches[0])
    start = time.perf_counter()
    for batch in batches[1:]:
        work(batch)
    return rows * (len(batches) - 1) / (time.perf_counter() - start)


def fit_rate(model: keras.Model, batches: Any, steps: int, varying: bool = False) -> float:
    ends: list[float] = []
    clock = keras.callbacks.LambdaCallback(on_batch_end=lambda *_: ends.append(time.perf_counter()))
    pipeline = as_pipeline(itertools.islice(batches, steps + 2), varying)
    model.fit(pipeline, steps_per_epoch=steps + 2, callbacks=[clock], shuffle=False, verbose=0)
    return BATCH * steps / (ends[-1] - ends[1])


def report(case: str, dtype: str, ours: float, theirs: float) -> None:
    rates = {"ours": round(ours, 1), "theirs": round(theirs, 1), "ratio": round(ours / theirs, 2)}
    print(json.dumps({"case": case, "dtype": dtype, **rates}), flush=True)


def in_precision(model: keras.Model, dtype: str) -> Any:
    config = json.dumps(model.get_config()).replace(model.dtype_policy.name, dtype)
    copy = model.from_config(json.loads(config))
    copy.set_weights(model.get_weights())
    copy.compile(keras.optimizers.Adam(1e-5))
    return copy


def time_whole(run: Any, entries: Sequence[ck.data.Entry], dtypes: list[str]) -> None:
    name, graphs = run.settings["t5"], [entry.graph for entry in entries]
    peer, batches, trained = Peer(name), usual_batches(name, entries), run.load()
    training = rate(peer.step, batches)
    writing = rate(lambda b: peer.generate(b["source"], 5, b["target"].shape[1]), batches)
    for dtype in dtypes:
        model = in_precision(trained, dtype)
        ours = rate(model.predict, [graphs[:BATCH], graphs[BATCH:]], len(graphs) - BATCH)
        report("whole: beam 5", dtype, ours, writing)
        unpaired = model.batches(*ck.data.unpair(entries), BATCH)
        report("whole: training", dtype, fit_rate(model, unpaired, 12, True), training)


def time_bare(name: str, batch: dict[str, np.ndarray], dtype: str) -> None:
    model, peer = BareT5(name, dtype), Peer(name, True, dtype != "float32")
    model.compile(keras.optimizers.Adam(1e-5))
    ours = fit_rate(model, itertools.repeat(batch), 2)
    report("bare: training", dtype, ours, rate(peer.step, [batch] * 3))
    for beams in 1, 5:
        generate = compiled(lambda source, beams=beams: model.generate(source, beams), model)
        ours = rate(lambda source, f=generate: np.asarray(f(source)), [batch["source"]] * 2)
        theirs = rate(lambda s, n=beams: peer.generate(s, n, NEW_TOKENS), [batch["source"]] * 2)
        report(f"bare: beam {beams}", dtype, ours, theirs)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run")
    parser.add_argument("--cases", nargs="+", default=["whole", "bare"])
    parser.add_argument("--dtypes", nargs="+", default=["float32", "mixed_bfloat16"])
    flags = parser.parse_args()
    run, dev = ck.training.Run(flags.run), ck.data.load_webnlg("dev")
    entries = [dev[i] for i in np.random.default_rng(0).permutation(len(dev))[: 5 * BATCH]]
    if "whole" in flags.cases:
        time_whole(run, entries, flags.dtypes)
    for dtype in flags.dtypes if "bare" in flags.cases else ():
        time_bare(run.settings["t5"], usual_batches(run.settings["t5"], entries)[0], dtype)


if __name__ == "__main__":
    main()
