"""Keeps a tiny model, with its answers, as one file that every later release must open.

    keep("t5", model, [("verbalize", [graphs]), ("extract", [texts])])

Each call is a method's name and its arguments as JSON values. Train on generated data, choose calls
that draw no noise, and never make a file again once it is released.
"""

import json
import tempfile
import zipfile
from pathlib import Path

import keras
import numpy as np


def answer(model, method, arguments):
    result = getattr(model, method)(*arguments)
    return json.loads(json.dumps(result, default=np.ndarray.tolist))


def sizes(model):
    """The summed magnitude of each weight and each of the optimizer's variables."""
    optimizer = getattr(model, "optimizer", None)
    variables = [*model.weights, *(optimizer.variables if optimizer else [])]
    return sorted(float(np.abs(keras.ops.convert_to_numpy(v)).sum(dtype=float)) for v in variables)


def keep(kind, model, calls):
    expected = {"sizes": sizes(model), "calls": [[*call, answer(model, *call)] for call in calls]}
    with tempfile.TemporaryDirectory() as folder:
        model.save(Path(folder, "model.keras"))
        Path(folder, "expected.json").write_text(json.dumps(expected))
        pack(folder, Path(__file__).with_name("models") / f"{kind}.zip")


def pack(folder, target):
    target.parent.mkdir(exist_ok=True)
    with zipfile.ZipFile(target, "x", zipfile.ZIP_LZMA) as archive:
        for path in sorted(Path(folder).rglob("*")):
            archive.write(path, path.relative_to(folder))
