"""TF-GNN's own requirements, which name tensorflow-macos, never reach Apple silicon."""

import platform
import runpy
import sys
from pathlib import Path

import pytest
import setuptools
from packaging.requirements import Requirement

from cyclekeras.extras import require

MACHINES = [("Darwin", "arm64"), ("Linux", "x86_64"), ("Linux", "aarch64")]


@pytest.mark.parametrize(("system", "machine"), MACHINES)
def test_the_extra_brings_tfgnn_or_else_the_message_says_how(system, machine, monkeypatch):
    metadata = {}
    monkeypatch.setattr(setuptools, "setup", metadata.update)
    runpy.run_path(str(Path(__file__).parents[3] / "setup.py"))
    markers = {"platform_system": system, "platform_machine": machine}
    wanted = map(Requirement, metadata["install_requires"] + metadata["extras_require"]["gnn"])
    names = {r.name for r in wanted if r.marker is None or r.marker.evaluate(markers)}
    assert {"tensorflow", "tf-keras", "ml-collections"} <= names
    assert ("tensorflow-gnn" in names) == (system != "Darwin")

    monkeypatch.setattr(platform, "system", lambda: system)
    monkeypatch.setattr(platform, "machine", lambda: machine)
    monkeypatch.setitem(sys.modules, "tensorflow_gnn", None)
    with pytest.raises(ImportError, match=r'pip install "\.\[gnn\]"') as caught:
        require("tensorflow_gnn", "gnn")
    assert ("pip install --no-deps tensorflow-gnn" in str(caught.value)) == (system == "Darwin")
