import json
import shlex
import subprocess
import sys
from pathlib import Path

import keras
import pytest

BENCHMARKS = Path(__file__).parents[1] / "benchmarks"


@pytest.mark.parametrize(
    ("layer", "shape", "multiplications"),
    [
        (keras.layers.Dense(7), (5, 3), 5 * 3 * 7),
        (keras.layers.EinsumDense("abc,cd->abd", (4, 7)), (5, 4, 3), 5 * 4 * 3 * 7),
        (keras.layers.Conv2D(7, 3, 2, "same"), (5, 8, 8, 2), (5 * 4 * 4 * 7) * (3 * 3 * 2)),
    ],
)
def test_a_backward_pass_counts_twice_the_forward_one(layer, shape, multiplications, monkeypatch):
    monkeypatch.syspath_prepend(BENCHMARKS)
    import tensorflow as tf
    from timing.flops import count_flops

    def both_passes():
        x = tf.Variable(tf.ones(shape))
        with tf.GradientTape() as tape:
            y = layer(x)
        tape.gradient(y, [x, *layer.trainable_variables])

    assert count_flops(both_passes) == 3 * 2 * multiplications


def test_the_command_tabulates_a_case_beside_its_peer(tmp_path):
    peer = shlex.join([sys.executable, "-c", "import sys; print(len(sys.argv[1]))"])
    flags = ["--quick", "--cases=pythae/vae", f"--peer={peer}", f"--out={tmp_path}/speed.md"]
    row = json.loads(subprocess.check_output([sys.executable, BENCHMARKS / "speed.py", *flags]))
    assert row["peer_seconds"] == len("pythae/vae")
    # Three passes through each matrix, but none back to the pixels.
    weights = 2 * 784 * 512 + 512 * 20 + 10 * 512
    assert row["flops"][0] == 2 * 64 * (3 * weights - 784 * 512)
    cells = (tmp_path / "speed.md").read_text().splitlines()[-1].split(" | ")
    assert cells[:2] == ["| `pythae/vae`", "64 / 640 a batch"] and cells[-2] == "10 s"
