import json
import signal
import time

import keras
import numpy as np
import pytest

from tests.training.cluster import python, two_workers
from tests.training.noisy import X

PROGRAM = "-m", "tests.training.replicas"
FAMILIES = ["cycle-cvae", "affine", "cygen", "vae", "dae", "bigan", "gibbsnet", "graph-text"]
LOCAL = "jax" if keras.backend.backend() == "jax" else "mirrored"


def assert_matches_numpy(found):
    """Clipped descent on the mean squared error of whole batches."""
    rows = np.c_[X[: found["rows"]], np.ones(found["rows"])]
    weights = np.r_[np.full((3, 3), 0.5), np.zeros((1, 3))]
    for start in range(0, len(rows), found["size"]):
        batch = rows[start : start + found["size"]]
        gradient = 2 * batch.T @ (batch @ weights - batch[:, :3]) / (3 * len(batch))
        weights -= 0.1 * gradient * min(1, 0.5 / np.linalg.norm(gradient))
    np.testing.assert_allclose(np.vstack(found["weights"]), weights, atol=1e-6)
    assert found["loss"] == pytest.approx(np.mean((rows @ weights - rows[:, :3]) ** 2), rel=1e-5)


def assert_trained(found):
    assert np.isfinite(found["weights"]).all()
    assert np.isfinite(found["loss"])
    assert found["moved"] > 0.3
    assert found["answers"]


@pytest.mark.core
def test_two_local_devices_take_the_steps_of_one(tmp_path):
    with python(*PROGRAM, LOCAL, tmp_path, "gradient") as process:
        assert_matches_numpy(process.result()["gradient"])


@pytest.mark.slow
def test_two_workers_share_the_work_and_resume_after_one_is_killed(tmp_path):
    for shard in 0, 1:
        (tmp_path / f"{shard}.txt").write_text("\n".join(str(10 * shard + i) for i in range(4)))
    experiments = "gradient", "shares", "clock", "terminated", "killed"
    with two_workers(*PROGRAM, "workers", tmp_path, *experiments) as (chief, other):
        assert other.popen.wait(timeout=900) == -signal.SIGKILL, other.messages()
        first, second = chief.printed(), other.printed()
    assert_matches_numpy(first["gradient"])
    assert first["gradient"] == second["gradient"]
    assert first["clock"] == second["clock"]
    assert first["terminated"] == second["terminated"] == 128 + signal.SIGTERM
    rows, noise, masks = zip(*first["shares"], strict=True)
    other_rows, other_noise, other_masks = zip(*second["shares"], strict=True)
    assert np.reshape([rows, other_rows], (2, 4)).tolist() == [[0, 1, 2, 3], [10, 11, 12, 13]]
    assert not set(np.ravel(noise)) & set(np.ravel(other_noise))
    assert masks[0] != other_masks[0]

    with two_workers(*PROGRAM, "workers", tmp_path, "resumed", "unbroken") as (chief, other):
        first, second = chief.result(), other.result()
        assert any(f"batch {batch}" in chief.messages() for batch in (5, 6))
    assert first["resumed"] == second["resumed"] == first["unbroken"]


@pytest.mark.slow
@pytest.mark.core
def test_every_family_trains_on_two_local_devices(tmp_path):
    with python(*PROGRAM, LOCAL, tmp_path, *FAMILIES) as process:
        found = process.result()
    for family in FAMILIES:
        assert_trained(found[family])


@pytest.mark.slow
def test_every_family_ends_with_equal_weights_on_two_workers(tmp_path):
    with two_workers(*PROGRAM, "workers", tmp_path, *FAMILIES) as workers:
        first, second = (worker.result() for worker in workers)
    for family in FAMILIES:
        assert_trained(first[family])
        assert first[family] == second[family]


@pytest.mark.slow
def test_the_command_joins_the_cluster_and_resumes_after_losing_a_worker(tmp_path):
    command = "-m", "cyclekeras", "train", "cycle-cvae", "--steps=400", "--set=width=4"
    np.save(tmp_path / "x.npy", X)
    np.save(tmp_path / "y.npy", X[:, 0])
    command += f"--x={tmp_path}/x.npy", f"--y={tmp_path}/y.npy", f"--out={tmp_path}/run"
    with two_workers(*command, "--checkpoint_seconds=0") as (chief, other):
        while not (tmp_path / "run" / "checkpoint.keras").exists():
            assert chief.popen.poll() is None, chief.messages()
            time.sleep(0.05)
        other.popen.kill()
        assert chief.popen.wait(timeout=900) == 1, chief.messages()
        assert "lost a worker" in chief.messages()
    with two_workers(*command) as (chief, other):
        metrics = chief.result()
        assert metrics == other.result() == json.loads((tmp_path / "run/metrics.json").read_text())
        assert "resuming" in other.messages()


@pytest.mark.parametrize("config", ["{", '{"cluster": {"ps": []}}'])
def test_a_tf_config_that_cannot_be_used_is_refused(refusal, tmp_path, monkeypatch, config):
    monkeypatch.setenv("TF_CONFIG", config)
    assert "TF_CONFIG" in refusal("train", "vae", "--data=pinwheel", "--out", tmp_path)
