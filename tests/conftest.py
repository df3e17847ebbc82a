import json
import os
import subprocess
import sys

import hypothesis
import keras
import pytest

hypothesis.settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=25)
hypothesis.settings.load_profile("seeded")


def pytest_runtest_setup(item):
    if item.get_closest_marker("real_data") and not os.environ.get("CYCLEKERAS_DATA"):
        pytest.skip("CYCLEKERAS_DATA is not set")


@pytest.fixture(autouse=True)
def seeded_float32():
    keras.utils.set_random_seed(0)
    yield
    keras.config.set_dtype_policy("float32")


@pytest.fixture
def cli(capfd):
    """Run the command in this process, and return the JSON lines that it printed."""
    from cyclekeras.cli.main import main

    def run(*words):
        capfd.readouterr()
        main([str(word) for word in words])
        return [json.loads(line) for line in capfd.readouterr().out.splitlines()]

    return run


@pytest.fixture
def refusal(cli, capfd):
    """Run a command that must exit with status 2, and return its message."""

    def run(*words):
        with pytest.raises(SystemExit) as stop:
            cli(*words)
        assert stop.value.code == 2
        out, message = capfd.readouterr()
        assert out == ""
        return message

    return run


@pytest.fixture(scope="session")
def new_process():
    """Run Python code with arguments in a fresh interpreter, and return what it printed."""

    def run(code, *arguments):
        command = [sys.executable, "-c", code, *map(str, arguments)]
        done = subprocess.run(command, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr[-3000:]
        return done.stdout

    return run
