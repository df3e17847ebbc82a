import json
import re

import numpy as np
import pytest

from cyclekeras.graph_text.datasets.toy_corpus import toy_corpus
from cyclekeras.graph_text.datasets.webnlg import unpair
from cyclekeras.training import Run
from tests.training.cluster import python
from tests.training.killed_runs import KILLS
from tests.training.noisy import X, endless, flat_weights, noisy


def weights_after_kills(folder, *words):
    with python("-m", "tests.training.killed_runs", folder, *words) as process:
        process.result()
        assert len(set(re.findall(r"resuming .* after step (\d+)", process.messages()))) == KILLS
        assert "damaged" not in process.messages()
    return flat_weights(Run(folder).load())


def test_twenty_kills_change_no_weight(tmp_path):
    found = weights_after_kills(tmp_path)
    (model := noisy()).fit(endless(), steps_per_epoch=100, shuffle=False, verbose=0)
    np.testing.assert_array_equal(found, flat_weights(model))


COMMANDS = {
    "cygen": "--data={}/x*.npy --steps=90 --set=flow_steps=0 --set=draws=1 --set=batch=4",
    "cycle-cvae": "--x={0}/x0.npy --y={0}/y.npy --steps=700 --set=width=4 --set=batch_size=4",
    "graph-text": "--graphs={0}/graphs.jsonl --texts={0}/texts.jsonl --steps=80 --set=width=8 "
    "--reader=lstm --set=heads=1 --set=batch_size=4",
}


@pytest.mark.slow
@pytest.mark.parametrize("model", COMMANDS)
def test_twenty_kills_of_the_command_change_no_weight(cli, tmp_path, model):
    for name, rows in {"x0": X, "x1": X + 1, "y": X[:, 0]}.items():
        np.save(tmp_path / f"{name}.npy", rows)
    texts, graphs = unpair(toy_corpus(40))
    sides = {"texts": [t._asdict() for t in texts], "graphs": [{"triples": g} for g in graphs]}
    for side, records in sides.items():
        (tmp_path / f"{side}.jsonl").write_text("\n".join(map(json.dumps, records)))
    words = "train", model, *COMMANDS[model].format(tmp_path).split()
    found = weights_after_kills(tmp_path / "killed", *words)
    cli(*words, "--out", tmp_path / "whole")
    np.testing.assert_array_equal(found, flat_weights(Run(tmp_path / "whole").load()))
