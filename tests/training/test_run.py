import json
import shutil
import subprocess
import sys
from pathlib import Path

import keras
import numpy as np
import pytest
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from cyclekeras.errors import DivergenceError, InputError
from cyclekeras.training import Budget, Run
from tests.training.noisy import X, endless, flat_weights, noisy

pytestmark = pytest.mark.core
SETTINGS = {"model": "noisy", "data": "/a.csv", "fingerprint": "a", "learning_rate": 0.05}
STEPS = 12


class Crash(Exception):
    pass


def train(run, crash=None, steps=STEPS, batches=endless, build=noisy, **changes):
    budget = Budget(steps=steps)
    model = run.start(SETTINGS | changes, budget, build)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("cyclekeras.training.callbacks.recorder._LOOK_SECONDS", 0)
        if crash is not None:
            patch.setattr("cyclekeras.training.Pace.on_train_batch_end", crash)
        run.fit(model, batches(), budget, steps_per_epoch=4)
    run.finish(model)
    return model


def crash_at(step):
    def on_train_batch_end(pace, batch, logs):
        if int(pace.model.optimizer.iterations) == step:
            raise Crash

    return on_train_batch_end


@pytest.fixture(scope="module")
def unbroken(tmp_path_factory):
    run = Run(tmp_path_factory.mktemp("whole"))
    train(run)
    run.record_metrics({"score": 1})
    return run


@pytest.fixture(scope="module")
def crashed_folder(tmp_path_factory):
    """Has checkpoints after steps 4 and 5."""
    folder = tmp_path_factory.mktemp("crashed")
    with pytest.raises(Crash):
        train(Run(folder, checkpoint_seconds=0), crash_at(6))
    return folder


@pytest.fixture
def crashed(crashed_folder, tmp_path):
    return Run(shutil.copytree(crashed_folder, tmp_path / "run"))


def assert_ends_like(unbroken, run):
    np.testing.assert_array_equal(flat_weights(train(run)), flat_weights(unbroken.load()))
    assert [row["step"] for row in run.history] == list(range(1, STEPS + 1))


def test_a_resumed_run_has_the_same_weights_and_one_tensorboard_curve(unbroken, crashed):
    with pytest.raises(InputError, match="unfinished"):
        crashed.load()
    assert_ends_like(unbroken, crashed)
    events = EventAccumulator(str(crashed.log_folder)).Reload().Scalars("error")
    assert [event.step for event in events] == list(range(1, STEPS + 1))
    expected = [row["error"] for row in unbroken.history]
    assert [event.value for event in events] == pytest.approx(expected)
    assert not list(crashed.folder.glob("checkpoint*"))


@pytest.mark.parametrize("damage", ["cut", "flipped bit"])
def test_a_damaged_checkpoint_gives_way_to_the_one_before(unbroken, crashed, capsys, damage):
    content = bytearray(crashed.checkpoint_path.read_bytes())
    content[len(content) // 2] ^= 1
    crashed.checkpoint_path.write_bytes(content[:-99] if damage == "cut" else content)
    assert_ends_like(unbroken, crashed)
    message = capsys.readouterr().err
    assert "checkpoint.keras is damaged" in message
    assert "after step 4" in message


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs a device that is always full")
def test_a_full_disk_keeps_the_last_checkpoint_and_the_run_going(unbroken, crashed, capsys):
    def fill_disk(*_, **__):
        for name in ".checkpoint.keras", ".history.jsonl", ".model.keras":
            if not (crashed.folder / name).is_symlink():
                (crashed.folder / name).symlink_to("/dev/full")

    fill_disk()
    before = crashed.checkpoint_path.read_bytes()
    with pytest.raises(OSError, match=r"No space left.*model\.keras"):
        train(crashed, fill_disk)
    message = capsys.readouterr().err
    assert "could not write a checkpoint ([Errno 28] No space left" in message
    assert message.count("could not write the history") == 1
    assert crashed.checkpoint_path.read_bytes() == before
    assert_ends_like(unbroken, crashed)


def test_changes_are_refused_unless_allowed(crashed):
    with pytest.raises(InputError, match=r"differs in learning_rate \(0.05 then, 0.01 now\)"):
        train(crashed, learning_rate=0.01)
    with pytest.raises(InputError, match="the data's contents"):
        train(crashed, fingerprint="b")
    with pytest.raises(InputError, match="differs in budget"):
        train(crashed, steps=20)
    crashed.resume_anyway = True
    with pytest.raises(InputError, match="differs in model"):
        train(crashed, model="other")
    model = train(crashed, steps=20, learning_rate=0.01, build=None)
    assert int(model.optimizer.iterations) == 20
    assert float(model.progress) == pytest.approx(1)
    assert float(model.optimizer.learning_rate) == pytest.approx(0.01)
    assert crashed.settings["changed_on_resuming"][0]["learning_rate"] == [0.05, 0.01]


def test_data_may_move(crashed):
    crashed.start(SETTINGS | {"data": "/b.csv"}, Budget(steps=STEPS), None)
    assert crashed.settings["data"] == "/b.csv"


def test_a_finished_run_is_replaced_only_on_request(unbroken, tmp_path):
    folder = shutil.copytree(unbroken.folder, tmp_path / "run")
    (folder / "notes.txt").write_text("mine")
    with pytest.raises(InputError, match="finished run"):
        train(Run(folder))

    def bad_input():
        raise InputError("bad")

    with pytest.raises(InputError, match="bad"):
        train(Run(folder, overwrite=True), build=bad_input)
    assert (folder / "report.html").exists()
    Run(folder, overwrite=True).start(SETTINGS, Budget(steps=1), noisy)
    assert {"model.keras", "metrics.json", "report.html"}.isdisjoint(
        p.name for p in folder.iterdir()
    )
    assert (folder / "notes.txt").read_text() == "mine"
    with pytest.raises(InputError, match="not a run folder"):
        train(Run(tmp_path, overwrite=True))


def test_a_warm_up_is_not_repeated_and_does_not_count(tmp_path):
    run = Run(tmp_path / "run")
    first = train(run.warm_up(), steps=3)
    again = train(run.warm_up(), steps=3, batches=tuple, build=None)
    np.testing.assert_array_equal(flat_weights(first), flat_weights(again))
    assert int(train(run, steps=2, build=lambda: again).optimizer.iterations) == 3 + 2


def test_divergence_leaves_a_checkpoint_of_the_last_good_weights(tmp_path):
    def batches():
        return ((X[:4] * (np.nan if step == 3 else 1),) for step in range(99))

    with pytest.raises(DivergenceError, match=r"checkpoint\.keras"):
        train(Run(tmp_path), batches=batches)
    assert np.isfinite(flat_weights(keras.saving.load_model(tmp_path / "checkpoint.keras"))).all()


def test_a_folder_is_locked_until_its_process_dies(tmp_path):
    hold = "import filelock, sys; (l := filelock.FileLock(sys.argv[1])).acquire(); print(); input()"
    command = [sys.executable, "-uc", hold, tmp_path / ".lock"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as other:
        other.stdout.readline()
        with pytest.raises(InputError, match="in use by another run"):
            Run(tmp_path, overwrite=True).start(SETTINGS, Budget(steps=1), noisy)
        other.kill()
    run = Run(tmp_path)
    run.start(SETTINGS, Budget(steps=1), noisy)
    command[2] = hold.replace("acquire()", "acquire(0)")
    assert b"Timeout" in subprocess.run(command, input=b"\n", capture_output=True).stderr


def test_settings_of_a_newer_format_are_refused(crashed):
    crashed.settings_path.write_text(json.dumps(crashed.settings | {"format_version": 99}))
    with pytest.raises(InputError, match=r"format 99.*upgrade cyclekeras"):
        train(crashed)
