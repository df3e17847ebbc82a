import json

import keras
import pytest

import cyclekeras as ck
from cyclekeras.errors import InputError
from cyclekeras.serving.endpoint import Endpoint
from cyclekeras.serving.exportable import Exportable

tf = pytest.importorskip("tensorflow")
from cyclekeras.serving import saved_model  # noqa: E402
from cyclekeras.serving.stock_ops import require_stock_ops  # noqa: E402


class Served(Exportable, keras.Sequential):
    def __init__(self, function=tf.identity, **options):
        super().__init__([keras.Input((2,)), keras.layers.Dense(2)])
        inputs = {"x": keras.KerasTensor((None, 2))}
        endpoint = Endpoint(lambda x: {"y": function(self(x))}, inputs, **options)
        self.endpoints = lambda: {"run": endpoint}


def export(function, path, **options):
    Served(function, **options).export(path)


def in_a_branch(x):
    return tf.cond(x[0, 0] > 0, lambda: tf.py_function(abs, [x], x.dtype), lambda: x)


@pytest.mark.parametrize(
    ("function", "cause"),
    [
        (lambda x: tf.numpy_function(abs, [x], x.dtype), "PyFunc, which calls Python"),
        (in_a_branch, "EagerPyFunc, which calls Python"),
        (lambda x: tf.function(lambda x: x + 1, jit_compile=True)(x), "jit_compile=True"),
        (
            lambda x: tf.raw_ops.CudnnRNN(
                input=x[None], input_h=x[None], input_c=x[None], params=x[0]
            )[0],
            "CudnnRNN, which needs a GPU",
        ),
    ],
)
def test_what_a_stock_server_cannot_run_is_not_exported(tmp_path, function, cause):
    with pytest.raises(InputError, match=cause):
        export(function, tmp_path / "models" / "1")
    assert not list(tmp_path.iterdir())


def test_ops_of_other_packages_are_refused():
    graph = tf.compat.v1.GraphDef(node=[{"name": "words", "op": "SentencepieceTokenizeOp"}])
    with pytest.raises(InputError, match="not part of TensorFlow"):
        require_stock_ops(graph, "run")


def test_a_warm_up_that_fails_stops_the_export(tmp_path):
    with pytest.raises(InputError, match="NaN"):
        export(tf.identity, tmp_path / "1", example={"x": [[0, float("nan")]]})
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("fault", [OSError(28, "No space left on device"), KeyboardInterrupt()])
def test_a_failure_after_the_graph_is_written_leaves_no_version(tmp_path, monkeypatch, fault):
    def fail(draft, requests):
        assert (draft / "saved_model.pb").is_file()
        assert not [entry for entry in tmp_path.iterdir() if entry.name.isdecimal()]
        raise fault

    monkeypatch.setattr(saved_model, "write_warm_up", fail)
    with pytest.raises(InputError if isinstance(fault, OSError) else KeyboardInterrupt):
        export(tf.identity, tmp_path / "1")
    assert not list(tmp_path.iterdir())


def test_a_version_is_never_replaced(tmp_path):
    export(tf.identity, tmp_path / "1")
    before = (tmp_path / "1" / "saved_model.pb").read_bytes()
    with pytest.raises(InputError, match="already exists"):
        export(tf.negative, tmp_path / "1")
    assert (tmp_path / "1" / "saved_model.pb").read_bytes() == before


def test_export_says_what_it_holds_unless_told_not_to(tmp_path, capsys):
    model = Served()
    model.export(tmp_path / "1", verbose=False)
    assert capsys.readouterr().out == ""
    model.export(tmp_path / "2")
    assert "Signatures: run, run_batch\nHolds weights: 6" in capsys.readouterr().out
    contents = json.loads(json.dumps(model.export_contents()))
    assert contents == {"signatures": ["run", "run_batch"], "holds": {"weights": 6}, "notes": []}


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("format", "onnx"),
        ("input_signature", [keras.InputSpec(shape=(1, 2))]),
        ("jax2tf_kwargs", {}),
        ("include_names", True),
    ],
)
def test_an_argument_that_cannot_be_honoured_is_refused_by_name(tmp_path, name, value):
    with pytest.raises(InputError, match=name):
        Served().export(tmp_path / "1", **{name: value})
    assert not list(tmp_path.iterdir())


def test_a_model_without_weights_is_refused(tmp_path):
    model = ck.models.VAE(ck.layers.Gaussian(2), ck.layers.Gaussian(2))
    with pytest.raises(InputError, match="no weights"):
        model.export(tmp_path / "1")


def test_a_folder_of_other_things_is_left_as_it_is(tmp_path):
    def files():
        return {path: path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()}

    (tmp_path / "saved_model.pb").write_text("theirs")
    assert ck.serving.export_next_version(Served(), tmp_path) == tmp_path / "1"
    assert sorted(path.name for path in tmp_path.iterdir()) == ["1", "saved_model.pb"]
    assert (tmp_path / "saved_model.pb").read_text() == "theirs"
    (tmp_path / "2024").mkdir()
    (tmp_path / "2024" / "photo.png").write_text("theirs")
    before = files()
    with pytest.raises(InputError, match="2024: is no SavedModel"):
        ck.serving.export_next_version(Served(), tmp_path)
    assert files() == before


def test_an_address_is_not_taken_for_a_local_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(InputError, match="local folder"):
        ck.serving.export_next_version(Served(), "ram://models")
    assert not list(tmp_path.iterdir())
