"""Times every feature through Python, the command line and the SavedModel. See docs/speed.md.

    python benchmarks/speed.py --out speed.md [--cases latent,graph_text/extract] [--peer 'COMMAND']

Prints a JSON line for each case, and writes all of them as a Markdown table.
"""

import importlib
import json
import shlex
import subprocess
import sys
import tempfile
from pathlib import Path

from absl import app, flags
from timing import options
from timing.table import as_markdown

GROUPS = ("files", "latent", "cycle_cvae", "graph_text", "t5")
PEER_GROUPS = ("cygen_paper", "cyclegt", "t5_peer", "pythae")

CASES = flags.DEFINE_list("cases", None, "Groups, or the beginnings of cases' names.")
PEER = flags.DEFINE_string(
    "peer",
    None,
    "A command, run straight after each case that has a peer, with the case's name as its last "
    "argument. The last line that it prints is the peer's seconds.",
)
OUT = flags.DEFINE_string("out", None, "The Markdown file to write.")
GROUP = flags.DEFINE_string("group", None, "Run this group here. Each gets a process of its own.")


def run_group(group: str) -> None:
    from timing import clocks

    with tempfile.TemporaryDirectory() as scratch:
        for case, measure in importlib.import_module(f"timing.{group}").cases(Path(scratch)):
            name = f"{group}/{case}"
            if name.startswith(tuple(CASES.value or [""])):
                row = {"case": name, **measure()}
                row = {"peak_megabytes": clocks.peak_megabytes()} | row | clocks.machine()
                if PEER.value and group in PEER_GROUPS:
                    printed = subprocess.check_output([*shlex.split(PEER.value), name], text=True)
                    row["peer_seconds"] = float(printed.splitlines()[-1])
                print(json.dumps(row), flush=True)


def main(_: list[str]) -> int | None:
    if GROUP.value:
        return run_group(GROUP.value)
    named = CASES.value or GROUPS + (PEER_GROUPS if PEER.value else ())
    groups = dict.fromkeys(name.partition("/")[0] for name in named)
    if not groups.keys() <= {*GROUPS, *PEER_GROUPS}:
        raise app.UsageError(f"The groups are {', '.join(GROUPS + PEER_GROUPS)}.")
    rows, failed = [], []
    for group in groups:
        command = [sys.executable, *sys.argv, f"--group={group}"]
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
            for line in process.stdout or ():
                print(line, end="", flush=True)
                rows.append(json.loads(line))
        failed += [group] if process.returncode else []
        if OUT.value and rows:
            Path(OUT.value).write_text(as_markdown(rows, options.DTYPE.value), "utf-8")
    if failed or not rows:
        sys.exit(f"Failed: {', '.join(failed) or 'no case has such a name'}")
    return None


if __name__ == "__main__":
    flags.adopt_module_key_flags(options)
    app.run(main)
