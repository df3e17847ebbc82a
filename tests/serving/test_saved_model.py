import keras
import pytest

from cyclekeras.errors import InputError
from cyclekeras.serving.endpoint import Endpoint

tf = pytest.importorskip("tensorflow")
from cyclekeras.serving import saved_model  # noqa: E402
from cyclekeras.serving.stock_ops import require_stock_ops  # noqa: E402


def export(function, path, **options):
    model = keras.Sequential([keras.Input((2,)), keras.layers.Dense(2)])
    inputs = {"x": keras.KerasTensor((None, 2))}
    endpoint = Endpoint(lambda x: {"y": function(model(x))}, inputs, **options)
    saved_model.write_endpoints(model, {"run": endpoint}, path)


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
    with pytest.raises(tf.errors.InvalidArgumentError, match="NaN"):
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
