"""One command for each table of the two papers: trains every row, and scores it on the test set.

    python examples/paper_tables.py --table webnlg --epochs 50 --out runs/tables
    python examples/paper_tables.py --table mnist --epochs 110 --set preset=paper --out runs/tables

Prints a JSON line for each row. A second call goes on where the first one stopped.
"""

import contextlib
import io
import json
from pathlib import Path

from absl import app, flags

from cyclekeras.cli.main import main as cyclekeras

HALVES = "graph-text --data webnlg --halves"
GENERATIVE = ("vae", "bigan", "gibbsnet", "dae", "cygen")
TABLES = {
    "webnlg": {
        "rule-based": f"{HALVES} --baseline rule-based",
        "umt": f"{HALVES} --baseline umt",
        "cycle-base": f"{HALVES} --set latent=0",
        "cycle-cvae": HALVES,
        "cycle-cvae-t5": f"{HALVES} --generator t5",
    },
    "latent_size": {f"z{size}": f"{HALVES} --set latent={size}" for size in (1, 10, 50)},
    **{data: {kind: f"{kind} --data {data}" for kind in GENERATIVE} for data in ("mnist", "svhn")},
}

TABLE = flags.DEFINE_enum("table", None, list(TABLES), "Which table.", required=True)
OUT = flags.DEFINE_string("out", None, "The folder for the runs.", required=True)
EPOCHS = flags.DEFINE_integer("epochs", None, "For each row. By default, the command's own.")
ROWS = flags.DEFINE_list("rows", None, "Only these rows.")
SETTINGS = flags.DEFINE_multi_string("set", [], "NAME=VALUE, for every training.")
FEATURES = flags.DEFINE_string("features", "inception", "The features of the images' FID.")


def results(*words: object) -> dict[str, object]:
    with contextlib.redirect_stdout(io.TextIOWrapper(io.BytesIO())) as printed:
        cyclekeras([str(word) for word in words])
    return json.loads(printed.buffer.getvalue())


def main(_: list[str]) -> None:
    table = TABLES[TABLE.value]
    if not table.keys() >= set(ROWS.value or ()):
        raise app.UsageError(f"The rows are {', '.join(table)}.")
    options = [f"--set={setting}" for setting in SETTINGS.value]
    options += [f"--epochs={EPOCHS.value}"] if EPOCHS.value else []
    scoring = [f"--set=features={FEATURES.value}"] if "vae" in table else []
    for row in ROWS.value or table:
        run = Path(OUT.value, TABLE.value, row)
        if not (run / "metrics.json").exists():
            results("train", *table[row].split(), *options, "--out", run)
        scores = results("evaluate", run, "--split=test", *scoring)
        print(json.dumps({"row": row, **scores}), flush=True)


if __name__ == "__main__":
    app.run(main)
