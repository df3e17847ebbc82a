"""Trains every model briefly on the GPU, and compares it with the CPU. See docs/gpu.md.

    python benchmarks/gpu_check.py [--small] [--cases cygen_table,vae] [--jobs 4]

Prints a Markdown table, and exits with 1 if a case fails. Without a GPU, both sides are the CPU.
"""

import contextlib
import importlib.util
import itertools
import os
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from absl import app, flags
from device_check import table, verdict
from device_check.cases import CASES
from device_check.worker import CPU, DEVICE, StageError, TrialError, Worker

NAMES = flags.DEFINE_list("cases", [*CASES], "The cases to run.")
SMALL = flags.DEFINE_bool("small", False, "Tiny models and four steps.")
JOBS = flags.DEFINE_integer(
    "jobs", max(1, (os.cpu_count() or 1) // 2), "Cases at a time. Each has two processes.", 1
)
SECONDS = flags.DEFINE_float("seconds", 470, "Cases that are not done by then fail.", 0)

# The end of the time is kept for timing the cases that have got that far.
_SHARE_FOR_COMPARING = 0.9


def compare(device: Worker, cpu: Worker, deadline: float) -> tuple[dict[str, float], list[str]]:
    """The gaps and the faults. Both sides train, and then both query the device's weights."""
    with contextlib.closing(cpu):
        xla = device.ask("uses_xla").answer(deadline)
        cpu.ask("train", xla)
        ours = {"losses": device.ask("train", xla).answer(deadline)}
        theirs, faults = {"losses": cpu.answer(deadline)}, []
        try:
            if not device.ask("save").answer(deadline):
                faults.append("changed by reloading")
            cpu.ask("query", True)
            ours |= device.ask("query", False).answer(deadline)
            theirs |= cpu.answer(deadline)
        except StageError as error:  # The training can still be judged and timed.
            faults.append(str(error))
    gaps = verdict.gaps(ours, theirs)
    return gaps, faults + verdict.faults(gaps)


def run_together(
    names: Sequence[str], start: float
) -> Iterator[tuple[str, dict[str, Any], dict[str, float], list[str]]]:
    """Each case's name, costs, gaps and faults. They compile at once, but are timed one by one."""
    deadline = start + _SHARE_FOR_COMPARING * SECONDS.value
    if time.monotonic() >= deadline:
        yield from ((name, {}, {}, ["no time was left"]) for name in names)
        return
    with contextlib.ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        threads = stack.enter_context(ThreadPoolExecutor(len(names)))

        def begin(name: str, side: dict[str, str]) -> Worker:
            return stack.enter_context(contextlib.closing(Worker(side, name, SMALL.value, folder)))

        devices = {name: begin(name, DEVICE) for name in names}
        compared = {n: threads.submit(compare, devices[n], begin(n, CPU), deadline) for n in names}
        for name in names:
            if compared[name].exception():
                devices[name].close()
        for name in names:
            costs, gaps, faults = {}, {}, []
            try:
                gaps, faults = compared[name].result()
                costs = devices[name].ask("costs").answer(start + SECONDS.value)
            except TrialError as error:
                faults.append(str(error))
            devices[name].close()
            yield name, costs, gaps, faults


def main(_: list[str]) -> None:
    if not NAMES.value or not set(NAMES.value) <= CASES.keys():
        raise app.UsageError(f"The cases are {', '.join(CASES)}.")
    start, machine, failed = time.monotonic(), "No case ended", []
    names = [name for name in CASES if name in NAMES.value]
    print(table.HEADER, flush=True)
    if "t5" in names and not importlib.util.find_spec("keras_hub"):
        names.remove("t5")
        print(table.line("t5", {}, {}, "skipped: KerasHub is not installed"), flush=True)
    for group in itertools.batched(names, JOBS.value):
        for name, costs, gaps, faults in run_together(group, start):
            result = f"FAILED: {'; '.join(faults)}" if faults else "ok"
            print(table.line(name, costs, gaps, result), flush=True)
            machine = costs.get("machine", machine)
            failed += [name] if faults else []
    print(f"\n{machine}; {time.monotonic() - start:.0f} s in all.")
    if failed:
        sys.exit(f"Failed: {', '.join(failed)}")


if __name__ == "__main__":
    app.run(main)
