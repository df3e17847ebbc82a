"""Files that earlier releases wrote. `keep.py` says how to add a kind of model."""

import json
import zipfile
from pathlib import Path

import keras
import numpy as np
import pytest

from cyclekeras.errors import InputError
from cyclekeras.training import Run
from tests.saved.keep import answer, sizes

HERE = Path(__file__).parent
# By model and call, where a kept answer holds a fault.
CORRECTED = {
    # It was "Gomno Rock tea", which states no fact.
    ("graph-text-matcher", 0): [["The main export of Gomno Rock is tea."]],
    # Port Kano became the known Port_Lortu.
    ("tagger", 2): [
        [["Port Kano", "foundingYear", "copper"]],
        [
            ["Port Gomven", "island", "Rock"],
            ["governed", "island", "Rock"],
            ["Port Gomven", "island", "Gomven Rock"],
            ["Port Gomven", "island", "export"],
            ["copper", "island", "Rock"],
        ],
    ],
}


def unpacked(archive, folder):
    with zipfile.ZipFile(archive) as content:
        content.extractall(folder)
    return folder


def kept(path):
    """Models that need an extra, or are slow to compile on JAX, are opened on TensorFlow only."""
    is_core = not any(word in path.stem for word in ("graph-text", "t5", "tfgnn", "tagger", "umt"))
    return pytest.param(path, id=path.stem, marks=[pytest.mark.core] * is_core)


@pytest.mark.parametrize("archive", [*map(kept, sorted(HERE.glob("models/*.zip")))])
def test_a_kept_model_opens_whole_and_answers_as_it_did(archive, tmp_path):
    model = keras.saving.load_model(unpacked(archive, tmp_path) / "model.keras")
    expected = json.loads((tmp_path / "expected.json").read_text())
    assert sizes(model) == pytest.approx(expected["sizes"], rel=1e-6)
    for number, (method, arguments, result) in enumerate(expected["calls"]):
        result = CORRECTED.get((archive.stem, number), result)
        found = answer(model, method, arguments)
        if any(isinstance(leaf, float) for leaf in keras.tree.flatten(result)):
            np.testing.assert_allclose(found, result, rtol=1e-4, atol=1e-4)
        else:
            assert found == result


@pytest.mark.parametrize("archive", sorted(HERE.glob("unfinished/*.zip")), ids=lambda p: p.stem)
def test_an_unfinished_run_of_an_earlier_release_resumes(archive, tmp_path, monkeypatch, cli):
    monkeypatch.chdir(unpacked(archive, tmp_path))
    before = Run("run").history
    cli(*Path("command.txt").read_text().split())
    history = Run("run").history
    assert before and history[: len(before)] == before
    assert all(row["step"] > before[-1]["step"] for row in history[len(before) :])
    assert (history[-1]["step"], history[-1]["progress"]) == (20, pytest.approx(1))


def test_a_setting_that_the_first_release_lacked_cannot_be_added_on_resuming(
    tmp_path, monkeypatch, refusal
):
    monkeypatch.chdir(unpacked(HERE / "unfinished" / "graph-text.zip", tmp_path))
    assert "raw (None then, True now)" in refusal(*Path("command.txt").read_text().split(), "--raw")


@pytest.mark.core
def test_a_model_of_a_newer_format_is_refused(tmp_path):
    path = unpacked(HERE / "models" / "cycle-base.zip", tmp_path) / "model.keras"
    keras.saving.load_model(path).save(path)
    with zipfile.ZipFile(path) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    saved = json.loads(members["config.json"])
    saved["config"]["format_version"] += 1
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in (members | {"config.json": json.dumps(saved)}).items():
            archive.writestr(name, content)
    with pytest.raises(InputError, match="upgrade cyclekeras"):
        keras.saving.load_model(path)


def test_a_kept_model_refuses_a_relation_that_it_never_learnt(tmp_path):
    model = keras.saving.load_model(
        unpacked(HERE / "models" / "graph-text.zip", tmp_path) / "model.keras"
    )
    with pytest.raises(InputError, match="knows only its training relations, and not 'new'"):
        model.extract(["MS Ada carries tea."], relations=["cargo", "new"])
