"""Every model's export, answered outside this process and compared with the library."""

import json
import os
import re
import subprocess
import sys
import unicodedata
from pathlib import Path
from typing import Any, NamedTuple

import keras
import numpy as np
import pytest

import cyclekeras as ck
from cyclekeras.cycle_cvae.preset import CyclePreset
from cyclekeras.cygen.preset import LatentPreset
from cyclekeras.graph_text.preprocessing.string_ops import pad_rows
from cyclekeras.io.arrays import Array

tf = pytest.importorskip("tensorflow")
PredictionLog = pytest.importorskip("tensorflow_serving.apis.prediction_log_pb2").PredictionLog

RANDOM = np.random.default_rng(0)
TABLE = Array(RANDOM.normal(5, 3, (60, 2)).astype("float32"), ["a", "b"], np.arange(60) % 3)
IMAGES = Array(RANDOM.random((30, 4, 4, 1), "float32"))
VALUES = Array(RANDOM.normal(size=(60, 1)).astype("float32"))
LABELS = [2, 0, 2, 1]
PAGE = Path(__file__).parents[2] / "docs" / "serving.md"

PYTHON_LOADER = """
import json, sys
sys.modules.update(dict.fromkeys(["cyclekeras", "keras", "tensorflow_probability"]))
import tensorflow as tf

def answer(signature, inputs):
    specs = signature.structured_input_signature[1]
    try:
        outputs = signature(**{n: tf.constant(v, specs[n].dtype) for n, v in inputs.items()})
    except (tf.errors.InvalidArgumentError, TypeError) as error:
        return {"error": str(error)}
    return {name: value.numpy().tolist() for name, value in outputs.items()}

answers = []
for folder, requests in json.load(sys.stdin):
    served = tf.saved_model.load(folder).signatures
    answers.append([answer(served[name], inputs) for name, inputs in requests])
json.dump(answers, sys.stdout, default=bytes.decode)
"""


class Case(NamedTuple):
    """A request, and the outputs or the words of refusal that it must get. None is any answer."""

    signature: str
    inputs: dict[str, Any]
    expected: dict[str, Any] | str | None = None


def latent(kind, data=TABLE, **settings):
    settings = {"encoder_hidden": (4,), "decoder_hidden": (4,), "flow_steps": 0} | settings
    preset = LatentPreset(**{"components": 2, "sampler_steps": 2, "step_size": 1e-3} | settings)
    model = preset.build(kind, data)
    model.fit_mixture(data.values, data.labels if model.classes else None)
    x, given = data.values[:4], LABELS if model.classes else None
    z, drawn_z = model.encode(x), model.encode(x, seed=7)
    label = {"label": LABELS} if given else {}
    cases = [
        Case("encode", {"x": x}, {"z": z}),
        Case("encode", {"x": x[2:3]}, {"z": z[2:3]}),
        Case("draw_codes", {"x": x, "seed": 7}, {"z": drawn_z}),
        Case("draw_codes", {"x": x[:1:-1], "seed": 7}, {"z": drawn_z[:1:-1]}),
        Case("decode", {"z": z, **label}, {"x": model.decode(z, given)}),
        Case("encode", {"x": x * np.nan}, "x holds a NaN"),
    ]
    if given:
        return model, cases + by_row("label", LABELS, lambda y, n, s: model.sample(n, s, y))
    drawn = model.sample(5, seed=7)
    assert len(np.unique(drawn, axis=0)) == 5
    return model, [
        *cases,
        Case("serving_default", {"count": 5, "seed": 7}, {"x": drawn}),
        Case("sample", {"count": 2, "seed": 7}, {"x": drawn[:2]}),
        Case("sample", {"count": 0, "seed": 7}, "count must be from 1"),
    ]


def by_row(name, rows, sample):
    """Whatever its neighbours, a row gets what the library draws for it alone."""
    rows = np.array(rows)[[0, 1, 0, 3]]
    (a, again), (b, _), (c, _) = (sample(rows[i : i + 1], 2, 7)[0] for i in (0, 1, 3))
    other = sample(rows[1:2], 1, 8)[0, 0]
    cases = [
        Case("sample", {name: rows, "seed": 7}, {"x": [a, b, again, c]}),
        Case("sample", {name: rows[::-2], "seed": 7}, {"x": [c, b]}),
        Case("sample", {name: rows, "seed": [7, 8, 7, 7]}, {"x": [a, other, a, c]}),
        Case("sample", {name: rows, "seed": [7, 8]}, "seed must be one number, or one for each"),
    ]
    if rows.dtype.kind == "i":
        cases.append(Case("sample", {name: [3], "seed": 7}, f"{name} must be from 0 to 2"))
    return cases


def cycle(model, y):
    x = TABLE.values[:4]
    model.build(x.shape)
    cases = [Case("infer", {"x": x}, {"y": model.infer(x)}), *by_row("y", y, model.sample)]
    if isinstance(model, ck.models.CycleCVAE):
        z = model.encode(x)
        cases += [
            Case("encode", {"x": x}, {"z": z}),
            Case("decode", {"y": y, "z": z}, {"x": model.decode(y, z)}),
            Case("decode", {"y": y[:1], "z": z}, "y and z differ in their rows"),
        ]
    return model, cases


def padded(rows, padding=""):
    return pad_rows(list(rows), padding, object).tolist()


def graph_text(t5=None, **settings):
    entries = ck.data.toy_corpus(40)
    corpora = ck.data.unpair(entries)
    settings |= {"width": 16, "latent": 2, "least_probability": 0}
    if t5:
        preset = ck.models.T5Preset(t5=t5, **settings)
        model = preset.take_over(preset.build(*corpora), corpora[0])
    else:
        model = ck.models.GraphTextPreset(**settings).build(*corpora)
    graphs = [[("Żółta_Łódź", "cargo", "茶")], max((entry.graph for entry in entries), key=len)]
    triples = padded(graphs, [""] * 3)
    best, varied = zip(*model.verbalize(graphs, 2, seed=7, distinct=False), strict=True)
    decomposed = [unicodedata.normalize("NFD", f" {name}") for name in graphs[0][0]]
    text = {"text": "Żółta Łódź carries 茶.", "entities": ["Żółta_Łódź", "茶"]}
    assert model.extract([text]) != [[]]
    # More rows than fit in one chunk, in no order of size.
    many = [e.graph for e in entries] * 4 + [()]
    texts = [*(e.texts[0] for e in entries * 4), ck.data.Text(""), ck.data.Text("a b " * 490)]
    request = {"text": [t.text for t in texts], "entities": padded(t.entities for t in texts)}
    return model, [
        Case("verbalize", {"triples": padded(many, [""] * 3)}, {"text": model.predict(many)}),
        Case("extract", request, {"triples": padded(model.extract(texts), [""] * 3)}),
        Case("verbalize", {"triples": triples}, {"text": best}),
        Case("verbalize", {"triples": graphs[:1]}, {"text": best[:1]}),
        Case("verbalize", {"triples": [[decomposed]]}, {"text": best[:1]}),
        Case("vary", {"triples": triples, "variation": 1, "seed": 7}, {"text": varied}),
        Case("extract", {k: [v] for k, v in text.items()}, {"triples": model.extract([text])}),
        Case("verbalize", {"triples": [[["a", "b", "c"]] * 51]}, "the limit is 50"),
    ]


MODELS = {
    "graph-text": graph_text,
    "cycle-cvae": lambda: cycle(CyclePreset(width=4, latent_size=2).build(TABLE, "abc"), LABELS),
    "cycle-base": lambda: cycle(
        CyclePreset(width=4, latent_size=0).build(TABLE, VALUES), VALUES.values[:4]
    ),
    "cygen": lambda: latent("cygen", flow_steps=1),
    "conditional vae": lambda: latent("vae", conditional=True, sampler_steps=0),
    "dae": lambda: latent("dae", IMAGES, network="conv", width=2, sampler="gibbs"),
    "bigan": lambda: latent("bigan", sampler_steps=0, start="noise"),
}
FURTHER_MODELS = {
    "affine": lambda: cycle(ck.models.AffineCycleCVAE(2, 1, 1), VALUES.values[:4]),
    "gibbsnet": lambda: latent("gibbsnet", sampler="gibbs"),
    "tfgnn": lambda: graph_text(graph_encoder="tfgnn"),
    "conditional cygen": lambda: latent("cygen", conditional=True, flow_steps=1),
    "conditional dae": lambda: latent("dae", conditional=True, sampler="gibbs"),
    "long flow": lambda: latent("cygen", flow_steps=6, latent=4, sampler="langevin_x"),
    "metropolis": lambda: latent("cygen", flow_steps=1, sampler="metropolis_x"),
    "learned prior": lambda: cycle(
        CyclePreset(width=4, learned_prior=True).build(TABLE, "abc"), LABELS
    ),
}


def warm_up_cases(folder):
    """The warm-up file, read with TF Serving's own messages."""
    records = tf.data.TFRecordDataset(str(folder / "assets.extra" / "tf_serving_warmup_requests"))
    for record in records.as_numpy_iterator():
        request = PredictionLog.FromString(record).predict_log.request
        inputs = {name: tf.make_ndarray(tensor) for name, tensor in request.inputs.items()}
        yield Case(request.model_spec.signature_name, inputs)


def documented_cases(name):
    """The bodies of the page's REST requests to the model of this name."""
    pattern = rf"models/{name}:predict -d '(.*?)'"
    for body in map(json.loads, re.findall(pattern, PAGE.read_text("utf-8"), re.DOTALL)):
        yield Case(body["signature_name"], body["inputs"])


def signatures_of(folder):
    from tensorflow.core.protobuf.saved_model_pb2 import SavedModel

    (graph,) = SavedModel.FromString((folder / "saved_model.pb").read_bytes()).meta_graphs
    return graph.signature_def


def export_all(makers, root):
    exports = {}
    for name, make in makers.items():
        keras.utils.set_random_seed(0)
        model, cases = make()
        folder = ck.serving.export_next_version(model, root / name)
        exports[name] = folder, [*cases, *warm_up_cases(folder), *documented_cases(name)]
    return exports


def in_new_process(arguments, jobs):
    def plain(value):
        return value.decode() if isinstance(value, bytes) else value.tolist()

    # A stock server has neither a GPU nor oneDNN's kernels to count on.
    environment = os.environ | {"CUDA_VISIBLE_DEVICES": "", "TF_ENABLE_ONEDNN_OPTS": "0"}
    options = {"capture_output": True, "text": True, "env": environment}
    command = [sys.executable, "-I", *map(str, arguments)]
    done = subprocess.run(command, input=json.dumps(jobs, default=plain), **options)
    assert done.returncode == 0, done.stderr[-3000:]
    return json.loads(done.stdout)


def through_python(exports):
    jobs = [(str(folder), [case[:2] for case in cases]) for folder, cases in exports.values()]
    return dict(zip(exports, in_new_process(["-c", PYTHON_LOADER], jobs), strict=True))


def through_c(exports):
    def request(signature, inputs):
        assert inputs.keys() == signature.inputs.keys()
        feeds = {
            t.name: (tf.as_dtype(t.dtype).name, inputs[n]) for n, t in signature.inputs.items()
        }
        return {"feeds": feeds, "fetches": {n: t.name for n, t in signature.outputs.items()}}

    jobs = []
    for folder, cases in exports.values():
        signatures = signatures_of(folder)
        jobs.append((str(folder), [request(signatures[c.signature], c.inputs) for c in cases]))
    library = next(Path(tf.__file__).parent.glob("libtensorflow_cc.*"))
    answers = in_new_process([Path(__file__).with_name("c_loader.py"), library], jobs)
    return dict(zip(exports, answers, strict=True))


def compare(cases, answers):
    for case, answer in zip(cases, answers, strict=True):
        if isinstance(case.expected, str):
            assert case.expected in answer["error"]
            continue
        assert "error" not in answer, case
        for name, expected in (case.expected or {}).items():
            if np.asarray(expected).dtype.kind == "U":
                assert answer[name] == np.asarray(expected).tolist()
            else:
                np.testing.assert_allclose(answer[name], expected, 1e-4, 1e-4, err_msg=str(case))


@pytest.fixture(scope="module")
def exports(tmp_path_factory):
    return export_all(MODELS, tmp_path_factory.mktemp("serving"))


@pytest.fixture(scope="module")
def c_answers(exports):
    return through_c(exports)


@pytest.mark.parametrize("name", MODELS)
def test_the_c_loader_gives_the_librarys_answers(exports, c_answers, name):
    compare(exports[name][1], c_answers[name])


@pytest.mark.parametrize("name", MODELS)
def test_every_signature_is_warmed_up(exports, name):
    folder = exports[name][0]
    named = set(signatures_of(folder)) - {"serving_default", "__saved_model_init_op"}
    assert sorted(case.signature for case in warm_up_cases(folder)) == sorted(named)


def test_the_page_has_a_request_for_every_signature(exports):
    for name in "graph-text", "cycle-cvae", "cygen":
        shown = {case.signature for case in documented_cases(name)}
        assert shown == {case.signature for case in warm_up_cases(exports[name][0])}


def test_python_needs_neither_cyclekeras_nor_keras(exports):
    some = {name: exports[name] for name in ("cycle-cvae", "conditional vae")}
    for name, answers in through_python(some).items():
        compare(some[name][1], answers)


def test_a_row_of_another_width_is_refused_instead_of_broadcast(exports):
    (answers,) = through_c({"": (exports["cygen"][0], [Case("encode", {"x": [[1.0]]})])}).values()
    assert "shape_of_x" in answers[0]["error"]


@pytest.mark.slow
@pytest.mark.parametrize("name", [*MODELS, *FURTHER_MODELS, "t5"])
def test_every_model_and_sampler_through_both_loaders(tmp_path, request, name):
    makers = (
        MODELS | FURTHER_MODELS | {"t5": lambda: graph_text(request.getfixturevalue("tiny_t5"))}
    )
    exports = export_all({name: makers[name]}, tmp_path)
    for loader in through_c, through_python:
        compare(exports[name][1], loader(exports)[name])


@pytest.mark.slow
def test_a_model_in_bfloat16_runs_on_plain_cpu_kernels(tmp_path):
    images = {"network": "conv", "width": 2, "precision": "mixed_bfloat16"}
    makers = {"a": lambda: latent("vae", IMAGES, **images)}
    exports = export_all(makers | {"b": lambda: graph_text(dtype="mixed_bfloat16")}, tmp_path)
    for name, answers in through_c(exports).items():
        # Kernels round differently at this precision, so only the refusals are compared.
        cases = exports[name][1]
        compare([c if isinstance(c.expected, str) else Case(*c[:2]) for c in cases], answers)
