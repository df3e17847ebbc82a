import gc
import json
import os
import signal
import subprocess
import sys

import hypothesis
import keras
import pytest

hypothesis.settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=25)
hypothesis.settings.load_profile("seeded")
# Tracing makes objects by the million, and each full collection would walk all earlier graphs.
gc.set_threshold(100_000)
# A shell starts background jobs deaf to Ctrl-C, which some tests send.
signal.signal(signal.SIGINT, signal.default_int_handler)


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


@pytest.fixture(scope="session")
def tiny_t5(tmp_path_factory):
    """A KerasHub preset folder: a small untrained T5, with subword tokens for the toy corpus."""
    import io

    import keras_hub
    import sentencepiece

    from cyclekeras.data import toy_corpus

    folder, proto = str(tmp_path_factory.mktemp("t5")), io.BytesIO()
    texts = (text.text for entry in toy_corpus(500) for text in entry.texts)
    special = {"pad_id": 0, "eos_id": 1, "unk_id": 2, "bos_id": -1, "minloglevel": 2}
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=texts, model_writer=proto, vocab_size=250, character_coverage=1, **special
    )
    keras.utils.set_random_seed(0)
    gelu = keras.saving.get_registered_object("keras_hub>gelu_approximate")
    backbone = keras_hub.models.T5Backbone(250, 1, 4, 48, 96, activation=gelu)
    # KerasHub starts all embeddings nearly alike, and ours stay frozen.
    backbone.token_embedding.embeddings.assign(keras.random.normal((250, 48)) * 2)
    backbone.save_to_preset(folder)
    keras_hub.models.T5Tokenizer(proto.getvalue()).save_to_preset(folder)
    return folder
