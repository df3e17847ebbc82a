"""Times a trained graph and text model through Python, its SavedModel and the command line.

python benchmarks/graph_text_interfaces.py runs/webnlg
"""

import json
import statistics
import subprocess
import sys
import tempfile
import timeit
from pathlib import Path

import tensorflow as tf

import cyclekeras as ck
from cyclekeras.data.kit import pad_rows


def warm_seconds(work, repeats):
    work()
    return statistics.median(timeit.repeat(work, number=1, repeat=repeats))


def command_seconds(run, name, records, folder):
    path = folder / "input.jsonl"
    path.write_text("".join(json.dumps(record) + "\n" for record in records))
    command = [sys.executable, "-m", "cyclekeras", name, run, path]
    return timeit.timeit(lambda: subprocess.check_output(command), number=1)


def measure(run, model, served, entries, folder):
    graphs, texts = [e.graph for e in entries], [e.texts[0] for e in entries]
    triples = tf.constant(pad_rows(graphs, ("", "", ""), object))
    request = {
        "text": tf.constant([text.text for text in texts]),
        "entities": tf.constant(pad_rows([text.entities for text in texts], "", object)),
    }
    repeats = 20 if len(entries) == 1 else 1
    return {
        "verbalize": {
            "python": warm_seconds(lambda: model.verbalize(graphs), repeats),
            "saved_model": warm_seconds(lambda: served["verbalize"](triples=triples), repeats),
            "command": command_seconds(run, "verbalize", [{"triples": g} for g in graphs], folder),
        },
        "extract": {
            "python": warm_seconds(lambda: model.extract(texts), repeats),
            "saved_model": warm_seconds(lambda: served["extract"](**request), repeats),
            "command": command_seconds(run, "extract", [t._asdict() for t in texts], folder),
        },
    }


def main(run):
    model, test = ck.training.Run(run).load(), ck.data.load_webnlg("test")
    one = [next(entry for entry in test if len(entry.graph) == 3)]
    with tempfile.TemporaryDirectory() as scratch:
        model.export(Path(scratch, "1"))
        loaded = tf.saved_model.load(Path(scratch, "1"))
        for entries in (one, test[::4]):
            figures = measure(run, model, loaded.signatures, entries, Path(scratch))
            print(json.dumps({"rows": len(entries), **figures}))


if __name__ == "__main__":
    main(sys.argv[1])
