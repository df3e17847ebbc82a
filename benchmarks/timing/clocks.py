"""The ways to time a call, a training step and a command. Each returns a row of the table."""

import functools
import itertools
import os
import platform
import resource
import statistics
import subprocess
import sys
import time
import timeit
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import keras
from keras import ops

import cyclekeras as ck
from timing import options

Row = dict[str, Any]
Cases = Iterator[tuple[str, Callable[[], Row]]]
Work = Callable[[], Any]

ON_TENSORFLOW = keras.backend.backend() == "tensorflow"
_REPEAT_SECONDS = 0.4
_COUNTED_BATCHES = 3
# A child's peak memory starts from its parent's, so a small process stands between.
_WATCHER = """import resource, subprocess, sys, time
start = time.perf_counter()
subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, check=True)
print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1024)"""


def peak_megabytes() -> float:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024


@functools.cache
def machine() -> Row:
    """The device, and its best rate on one large matrix product in the chosen precision."""
    size, dtype = 2048, keras.DTypePolicy(options.DTYPE.value).compute_dtype
    matrix = keras.random.normal((size, size), dtype=dtype)
    product = ck.backend.compiled(lambda a: ops.sum(a @ a))
    seconds = min(timeit.repeat(lambda: float(product(matrix)), number=1, repeat=5))
    device = keras.distribution.list_devices()[0]
    name = (
        f"{device} of {platform.machine()} with {os.cpu_count()} cores, {keras.backend.backend()}"
    )
    return {"machine": name, "flops_per_second": 2 * size**3 / seconds}


def calls(unit: str, sizes: Sequence[int], prepare: Callable[[int], Work]) -> Row:
    """The median time of `prepare(size)()` for each size, apart from a first call with each."""
    firsts, medians = [], []
    for work in map(prepare, sizes):
        firsts.append(timeit.timeit(work, number=1))
        times = [timeit.timeit(work, number=1)]
        while sum(times) < _REPEAT_SECONDS and not options.QUICK.value:
            times.append(timeit.timeit(work, number=1))
        medians.append(statistics.median(times))
    return {"unit": unit, "sizes": sizes, "seconds": medians, "first_seconds": firsts[0]}


def on_rows(unit: str, sizes: Sequence[int], function: Callable[[Any], Any], rows: Any) -> Row:
    """`calls` of a function of the first so many rows."""
    return calls(unit, sizes, lambda size: functools.partial(function, rows[:size]))


def once(work: Work) -> Row:
    return {"unit": "", "sizes": [1], "seconds": [timeit.timeit(work, number=1)]}


def commands(unit: str, sizes: Sequence[int], words: Callable[[int], Sequence[Any]]) -> Row:
    """The whole time and the peak memory of `cyclekeras WORDS` for each size."""
    start = [sys.executable, "-c", _WATCHER, sys.executable, "-m", "cyclekeras"]
    printed = [subprocess.check_output([*start, *map(str, words(size))]) for size in sizes]
    seconds, peaks = zip(*(map(float, line.split()) for line in printed), strict=True)
    return {"unit": unit, "sizes": sizes, "seconds": seconds, "peak_megabytes": max(peaks)}


def steps(
    model: Any, sizes: Sequence[int], batches: Callable[[int], Iterator[Any]], timed: Sequence[int]
) -> Row:
    """The mean time of a step of `fit` for each batch size, over `timed` steps after as many more.

    The schedules stand still, and the first call is the time to the end of the first step.
    """
    if options.XLA.value is not None:
        grouped = model.steps_per_execution
        model.compile(model.optimizer, jit_compile=options.XLA.value, steps_per_execution=grouped)
    row: Row = {"unit": "a batch", "sizes": sizes, "seconds": [], "flops": []}
    for size, count in zip(sizes, timed, strict=True):
        calls = 1 if options.QUICK.value else max(1, count // model.steps_per_execution)
        stream, start = batches(size), time.perf_counter()
        ends = train(model, stream, 2 * calls * model.steps_per_execution)
        row.setdefault("first_seconds", ends[0] - start)
        row["seconds"].append((ends[-1] - ends[-1 - calls]) / calls / model.steps_per_execution)
        if ON_TENSORFLOW:
            # A batch ten times as large has ten times the products.
            flops = row["flops"][0] * size / sizes[0] if row["flops"] else _flops(model, stream)
            row["flops"].append(flops)
    return row


def train(model: Any, batches: Iterator[Any], count: int) -> list[float]:
    """Take `count` steps, and return the time at which each call of the step ended."""
    ends: list[float] = []
    clock = keras.callbacks.LambdaCallback(
        on_train_batch_end=lambda batch, logs: ends.append(time.perf_counter())
    )
    pipeline = ck.backend.as_pipeline(itertools.islice(batches, count), model.varying_shapes)
    callbacks = [ck.training.Pace(seconds=1e9), clock]
    model.fit(pipeline, steps_per_epoch=count, shuffle=False, verbose=0, callbacks=callbacks)
    return ends


def _flops(model: Any, batches: Iterator[Any]) -> float:
    from timing.flops import count_flops

    some = itertools.islice(batches, _COUNTED_BATCHES if model.varying_shapes else 1)
    tensors = (keras.tree.map_structure(ops.convert_to_tensor, batch) for batch in some)
    return statistics.mean(count_flops(functools.partial(model.train_step, t)) for t in tensors)
