"""BUILD is a subset of Python, so its targets can be listed without Bazel."""

from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
TOPS = ["benchmarks", "cyclekeras", "examples", "tests"]


def glob(include, exclude=()):
    def files(patterns):
        # To Bazel, a final ** also matches files.
        found = (ROOT.glob(f"{p}/*" if p.endswith("**") else p) for p in patterns)
        return {x.relative_to(ROOT).as_posix() for paths in found for x in paths if x.is_file()}

    return sorted(files(include) - files(exclude))


@pytest.fixture(scope="module")
def targets():
    found = {}

    def rule(kind):
        return lambda name, **attributes: found.update({name: {"kind": kind, **attributes}})

    rules = {kind: rule(kind) for kind in ("py_binary", "py_library", "py_test")}
    exec((ROOT / "BUILD").read_text("utf-8"), {"glob": glob, "load": lambda *_: None, **rules})
    return found


def test_targets_hold_every_source_file_and_no_missing_one(targets):
    held = {file for t in targets.values() for file in t["srcs"] + t.get("data", [])}
    sources = glob([f"{top}/**" for top in TOPS], [f"{top}/**/*.pyc" for top in TOPS])
    assert [file for file in sources if file not in held] == []
    assert [file for file in held if not (ROOT / file).is_file()] == []
    assert {dep[1:] for t in targets.values() for dep in t.get("deps", [])} <= targets.keys()


def test_each_test_file_and_script_can_be_run(targets):
    kinds = {f"{name}.py": target["kind"] for name, target in targets.items()}
    assert {kinds.get(file) for file in glob(["tests/**/test_*.py"])} == {"py_test"}
    assert {kinds.get(file) for file in glob(["examples/*.py", "benchmarks/*.py"])} == {"py_binary"}
