"""Every model's export, answered outside this process and compared with the library."""

import dataclasses
import functools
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
from cyclekeras.graph_text.export.names import hide_name_words, without_names
from cyclekeras.graph_text.preprocessing.string_ops import StringOps, pad_rows
from cyclekeras.io.arrays import Array

tf = pytest.importorskip("tensorflow")
pytest.importorskip("tensorflow_serving.apis.prediction_log_pb2")
from tests.serving.batching_server import (  # noqa: E402
    BatchingServer,
    RefusedError,
    warm_up_requests,
)

RANDOM = np.random.default_rng(0)
TABLE = Array(RANDOM.normal(5, 3, (60, 2)).astype("float32"), ["a", "b"], np.arange(60) % 3)
IMAGES = Array(RANDOM.random((30, 4, 4, 1), "float32"))
VALUES = Array(RANDOM.normal(size=(60, 1)).astype("float32"))
LABELS = [2, 0, 2, 1]
PAGE = Path(__file__).parents[2] / "docs" / "serving.md"
# In two graphs and two texts, so that their words have ids. The last is in no graph or list.
SECRETS = ["Quirinal", "Zwicknagl", "7561234", "9098765"]

PYTHON_LOADER = """
import json, sys
sys.modules.update(dict.fromkeys(["cyclekeras", "keras", "tensorflow_probability"]))
import tensorflow as tf

def answer(signature, inputs):
    specs = signature.structured_input_signature[1]
    try:
        outputs = signature(**{n: tf.constant(v, specs[n].dtype) for n, v in inputs.items()})
    except (tf.errors.InvalidArgumentError, TypeError) as error:
        return str(error)
    return {name: value.numpy().tolist() for name, value in outputs.items()}

answers = []
for folder, requests in json.load(sys.stdin):
    served = tf.saved_model.load(folder).signatures
    answers.append([answer(served[name], inputs) for name, inputs in requests])
json.dump(answers, sys.stdout, default=bytes.decode)
"""


class Case(NamedTuple):
    """A request, and the outputs or the words of refusal that it must get. None is any answer.

    Under "error" are the words that each row's reason must hold, or "" where it must have none.
    """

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
    density = model.log_density(x, given)
    label = {"label": LABELS} if given else {}
    cases = [
        Case("encode", {"x": x}, {"z": z}),
        Case("encode", {"x": x[2:3]}, {"z": z[2:3]}),
        Case("draw_codes", {"x": x, "seed": 7}, {"z": drawn_z}),
        Case("draw_codes", {"x": x[:1:-1], "seed": 7}, {"z": drawn_z[:1:-1]}),
        Case("decode", {"z": z, **label}, {"x": model.decode(z, given)}),
        Case("log_density", {"x": x, **label}, {"log_density": density}),
        Case("log_density_batch", {"x": x, **label}, {"log_density": density}),
        Case("encode", {"x": x * np.nan}, "x holds a NaN"),
        Case("encode_batch", {"x": spoilt(x)}, {"z": spoilt(z), "error": ["", "NaN", "", ""]}),
        Case("draw_codes_batch", {"x": x, "seed": [7] * 4}, {"z": drawn_z}),
        Case("decode_batch", {"z": z, **label}, {"x": model.decode(z, given)}),
    ]
    if given:
        return model, cases + by_row("label", LABELS, lambda y, n, s: model.sample(n, s, y))
    drawn = model.sample(5, seed=7)
    other = model.sample(5, seed=8)
    assert len(np.unique(drawn, axis=0)) == 5
    return model, [
        *cases,
        Case("serving_default", {"count": 5, "seed": 7}, {"x": drawn}),
        Case("sample", {"count": 2, "seed": 7}, {"x": drawn[:2]}),
        Case("sample", {"count": 0, "seed": 7}, "count must be from 1"),
        Case("sample_batch", {"seed": [7, 8, 7]}, {"x": [drawn[0], other[0], drawn[0]]}),
    ]


def spoilt(rows):
    rows = np.array(rows, "float32")
    rows[1] = np.nan
    return rows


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
        Case("sample_batch", {name: rows, "seed": [7, 8, 7, 7]}, {"x": [a, other, a, c]}),
        Case("sample_batch", {name: rows, "seed": [7]}, f"{name} and seed differ in their rows"),
    ]
    if rows.dtype.kind == "i":
        cases.append(Case("sample", {name: [3], "seed": 7}, f"{name} must be from 0 to 2"))
        expected = {"x": spoilt([a, a]), "error": ["", "from 0 to 2"]}
        cases.append(Case("sample_batch", {name: [rows[0], 3], "seed": [7, 7]}, expected))
    return cases


def pictures():
    model = CyclePreset.for_data(IMAGES, IMAGES).build(IMAGES, IMAGES)
    return cycle(model, IMAGES.values[:4], IMAGES.values[:4])


def cycle(model, y, x=TABLE.values[:4]):
    model.build(x.shape)
    cases = [Case(name, {"x": x}, {"y": model.infer(x)}) for name in ("infer", "infer_batch")]
    cases += by_row("y", y, model.sample)
    if model.encoder is not None:
        z = model.encode(x)
        cases += [
            Case("encode", {"x": x}, {"z": z}),
            Case("decode", {"y": y, "z": z}, {"x": model.decode(y, z)}),
            Case("decode", {"y": y[:1], "z": z}, "y and z differ in their rows"),
            Case("encode_batch", {"x": x}, {"z": z}),
            Case("decode_batch", {"y": y, "z": z}, {"x": model.decode(y, z)}),
        ]
    return model, cases


def padded(rows, padding=""):
    return pad_rows(list(rows), padding, object).tolist()


def as_json(rows):
    return [json.dumps(row, ensure_ascii=False) for row in rows]


def with_secrets(texts, graphs):
    person, number = "_".join(SECRETS[:2]), SECRETS[2]
    graphs = [*graphs, *([(person, "cargo", number), (person, "cargo", x)] for x in "xy")]
    sentence = f"{SECRETS[0]} {SECRETS[1]} carries {number}, or {SECRETS[3]}"
    return [*texts, *(ck.data.Text(sentence + end, (person, number)) for end in ".!")], graphs


def graph_text(t5=None, **settings):
    entries = ck.data.toy_corpus(40)
    corpora = with_secrets(*ck.data.unpair(entries))
    settings |= {"width": 16, "latent": 2, "least_probability": 0, "reader": "lstm"}
    if t5:
        preset = ck.models.T5Preset(t5=t5, **settings)
        model = preset.take_over(preset.build(*corpora), corpora[0])
    else:
        model = ck.models.GraphTextPreset(**settings).build(*corpora)
    # The library's answers are those of the same weights, without the names.
    model.preprocessor = model.preprocessor_on(StringOps(), without_names(model.vocabulary))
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
    found = model.extract(texts)
    some = [*texts[:3], ck.data.Text(texts[3].text), ck.data.Text("")]
    listed = {"text": [t.text for t in some], "entities": as_json(t.entities for t in some)}
    draws = {"triples": as_json(graphs * 2), "variation": [1, 0, 0, 1], "seed": [7, 3, 7, 7]}
    odd = [[['a "b"\\', "cargo", "c\n\u0301d"]], [decomposed], [["a", "b", "c"], ["x"] * 3], []]
    return model, [
        Case("verbalize_batch", {"triples": [*map(json.dumps, odd)]}, {"text": model.predict(odd)}),
        Case("vary_batch", draws, {"text": [varied[0], best[1], best[0], varied[1]]}),
        Case("extract_batch", listed, {"triples": as_json(model.extract(some))}),
        *documents(model, texts),
        *bad_rows(graphs[0], best[0], texts[0], found[0]),
        Case("verbalize", {"triples": padded(many, [""] * 3)}, {"text": model.predict(many)}),
        Case("extract", request, {"triples": padded(found, [""] * 3)}),
        Case("verbalize", {"triples": triples}, {"text": best}),
        Case("verbalize", {"triples": graphs[:1]}, {"text": best[:1]}),
        Case("verbalize", {"triples": [[decomposed]]}, {"text": best[:1]}),
        Case("vary", {"triples": triples, "variation": 1, "seed": 7}, {"text": varied}),
        Case("extract", {k: [v] for k, v in text.items()}, {"triples": model.extract([text])}),
        Case("verbalize", {"triples": [[["a", "b", "c"]] * 201]}, "the limit is 200"),
    ]


def documents(model, texts):
    """Long and odd texts, with evidence, and with a schema and a threshold for each row."""
    long = "\t " + " ".join(text.text for text in texts[:12]) + "\n\nZ\u0307o\u0301lta 茶。Dr. No"
    names = tuple({name: 0 for text in texts[:12] for name in text.entities})
    some = [ck.data.Text(long, names), texts[0], ck.data.Text(long), ck.data.Text(" \n")]
    request = {"text": [t.text for t in some], "entities": padded(t.entities for t in some)}

    def tensors(found):
        paddings = {"triples": [""] * 3, "confidence": 0.0, "evidence": [[0, 0]] * 2}
        parts = {"triples": 0, "confidence": 1, "evidence": slice(2, 4)}
        return {
            k: padded(([f[parts[k]] for f in row] for row in found), paddings[k]) for k in parts
        }

    yield Case("extract", request, tensors(model.facts(some)))
    relations = [*model.vocabulary.relations[2:0:-1], "neverSeen"]
    sure = sorted({fact.confidence for fact in model.facts(some, relations)[0]})
    least = (sure[1] + sure[2]) / 2
    schema = {"relations": relations, "threshold": least}
    yield Case("extract_by_schema", request | schema, tensors(model.facts(some, relations, least)))

    rows = [(some[0], relations, least), (some[1], [], 0.0), (some[1], ["new"], 0.0)]
    found = [model.facts([text], names or None, least)[0] for text, names, least in rows]
    rows += [(some[1], [], 2.0)]
    request = {
        "text": [text.text for text, _, _ in rows],
        "entities": as_json(text.entities for text, _, _ in rows),
        "relations": as_json(names for _, names, _ in rows),
        "threshold": [least for _, _, least in rows],
    }
    expected = {
        "triples": [*as_json([fact.triple for fact in row] for row in found), ""],
        "evidence": [*as_json([fact[2:] for fact in row] for row in found), ""],
        "error": ["", "", "", "a probability"],
    }
    yield Case("extract_by_schema_batch", request, expected)


def bad_rows(graph, written, text, found):
    """Each bad row gets its reason and an empty answer, and the good row after them its answer."""
    graphs = {
        "JSON text": [["a", "b"]],
        "a name is empty": [["", " ", ""]],
        "200 triples": [["a", "b", str(n)] for n in range(500)],
        "300 characters": [["a", "b", "c" * 301]],
    }
    texts = {
        "JSON text": ("a", "a, b"),
        "1000 entities": ("a", json.dumps([*map(str, range(1001))])),
        "300 characters": ("a", json.dumps(["a" * 301])),
        "": (text.text, json.dumps(text.entities * 2)),
    }
    expected = {"text": [""] * 4 + [written], "error": [*graphs, ""]}
    yield Case("verbalize_batch", {"triples": as_json([*graphs.values(), graph])}, expected)
    request = dict(zip(["text", "entities"], zip(*texts.values(), strict=True), strict=True))
    expected = {"triples": [""] * 3 + as_json([found]), "error": [*texts]}
    yield Case("extract_batch", request, expected)


MODELS = {
    "graph-text": graph_text,
    "cycle-cvae": lambda: cycle(CyclePreset(width=4, latent_size=2).build(TABLE, "abc"), LABELS),
    "cycle-base": lambda: cycle(
        CyclePreset(width=4, latent_size=0).build(TABLE, VALUES), VALUES.values[:4]
    ),
    "cygen": lambda: latent("cygen", decoder_components=2, encoder_scale=0.3, sampler="gibbs"),
    "conditional vae": lambda: latent("vae", conditional=True, sampler_steps=0),
    "dae": lambda: latent("dae", IMAGES, network="conv", width=2, sampler="gibbs"),
    "bigan": lambda: latent("bigan", sampler_steps=0, start="noise"),
}
FURTHER_MODELS = {
    "flow": lambda: latent("cygen", flow_steps=1),
    "fitted step": lambda: latent("cygen", conditional=True, decoder_components=2, step_size=0.0),
    "pictures": pictures,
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


# A stock server has neither a GPU nor oneDNN's kernels to count on.
STOCK = {"CUDA_VISIBLE_DEVICES": "", "TF_ENABLE_ONEDNN_OPTS": "0"}


class Export(NamedTuple):
    folder: Path
    cases: list[Case]
    model: Any


def documented_cases(name):
    """The bodies of the page's REST requests to the model of this name."""
    pattern = rf"models/{name}:predict -d '(.*?)'"
    for body in map(json.loads, re.findall(pattern, PAGE.read_text("utf-8"), re.DOTALL)):
        rows = body.get("instances")
        inputs = {key: [row[key] for row in rows] for key in rows[0]} if rows else body["inputs"]
        yield Case(body["signature_name"], inputs)


@functools.cache
def signatures_of(folder):
    from tensorflow.core.protobuf.saved_model_pb2 import SavedModel

    (graph,) = SavedModel.FromString((folder / "saved_model.pb").read_bytes()).meta_graphs
    return graph.signature_def


def export(name, make, root):
    keras.utils.set_random_seed(0)
    model, cases = make()
    folder = ck.serving.export_next_version(model, root / name)
    warm_ups = [Case(*request) for request in warm_up_requests(folder)]
    return Export(folder, [*cases, *warm_ups, *documented_cases(name)], model)


def plain(value):
    return value.decode() if isinstance(value, bytes) else value.tolist()


def through_python(exports):
    jobs = [(str(folder), [case[:2] for case in cases]) for folder, cases, _ in exports]
    options = {"capture_output": True, "text": True, "env": os.environ | STOCK}
    command = [sys.executable, "-I", "-c", PYTHON_LOADER]
    done = subprocess.run(command, input=json.dumps(jobs, default=plain), **options)
    assert done.returncode == 0, done.stderr[-3000:]
    return json.loads(done.stdout)


@pytest.fixture(scope="module")
def through_c():
    """Gives the outputs of a request to the export in a folder, or the words of its refusal."""

    def answer(folder, name, inputs):
        signature = signatures_of(folder)[name]
        assert inputs.keys() == signature.inputs.keys()
        feeds = {
            t.name: (tf.as_dtype(t.dtype).name, inputs[n]) for n, t in signature.inputs.items()
        }
        fetches = {n: t.name for n, t in signature.outputs.items()}
        request = {"folder": str(folder), "feeds": feeds, "fetches": fetches}
        print(json.dumps(request, default=plain), file=loader.stdin, flush=True)
        return json.loads(loader.stdout.readline())

    library = next(Path(tf.__file__).parent.glob("libtensorflow_cc.*"))
    command = [sys.executable, "-I", Path(__file__).with_name("c_loader.py"), library]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, env=os.environ | STOCK, **pipes) as loader:
        yield answer


def server(through_c, folder, **parameters):
    def session(signature, inputs):
        if isinstance(outputs := through_c(folder, signature, inputs), str):
            raise RefusedError(outputs)
        return outputs

    return BatchingServer(session, **parameters)


def compare(cases, answers):
    for case, answer in zip(cases, answers, strict=True):
        if isinstance(case.expected, str):
            assert isinstance(answer, str) and case.expected in answer, case
            continue
        assert not isinstance(answer, str), case
        outputs, errors = dict(case.expected or {}), answer.get("error", [])
        for words, error in zip(outputs.pop("error", [""] * len(errors)), errors, strict=True):
            assert words in error if words else error == "", case
        for name, expected in outputs.items():
            if np.asarray(expected).dtype.kind == "U":
                assert np.asarray(answer[name]).tolist() == np.asarray(expected).tolist()
            else:
                np.testing.assert_allclose(answer[name], expected, 1e-4, 1e-4, err_msg=str(case))


def check_alone(through_c, folder, cases):
    compare(cases, [through_c(folder, *case[:2]) for case in cases])


def check_merged(through_c, folder, cases, **parameters):
    """All cases of a batch signature arrive together: whole, and then each row as a request."""
    batching = server(through_c, folder, **parameters)
    assert not any(any(outputs["error"]) for outputs in batching.warm_up(folder))
    for signature, _ in warm_up_requests(folder):
        some = [c for c in cases if c.signature == signature and isinstance(c.expected, dict)]
        assert some, signature
        some += [row for case in some for row in single_rows(case)][::-1]
        compare(some, batching.predict(signature, [case.inputs for case in some]))


def single_rows(case):
    for row in range(len(next(iter(case.inputs.values())))):
        parts = ({name: x[row : row + 1] for name, x in part.items()} for part in case[1:])
        yield Case(case.signature, *parts)


@pytest.fixture(scope="module")
def exported(tmp_path_factory):
    root = tmp_path_factory.mktemp("serving")
    return functools.cache(lambda name: export(name, MODELS[name], root))


@pytest.mark.parametrize("name", MODELS)
def test_the_c_loader_gives_the_librarys_answers(exported, through_c, name):
    check_alone(through_c, *exported(name)[:2])


@pytest.mark.parametrize(
    "parameters",
    [{}, {"pad_variable_length_inputs": True, "allowed_batch_sizes": [4, 7], "max_batch_size": 7}],
    ids=["merged", "padded and split"],
)
@pytest.mark.parametrize("name", MODELS)
def test_a_batching_server_warms_up_and_gives_the_librarys_answers(
    exported, through_c, name, parameters
):
    check_merged(through_c, *exported(name)[:2], **parameters)


@pytest.mark.parametrize("name", MODELS)
def test_every_job_has_a_batch_signature_and_just_those_are_warmed_up(exported, name):
    folder, _, model = exported(name)
    signatures = signatures_of(folder)
    named = set(signatures) - {"serving_default", "__saved_model_init_op"}
    assert named == set(model.export_contents()["signatures"])
    warmed = sorted(signature for signature, _ in warm_up_requests(folder))
    assert warmed == sorted(f"{job}_batch" for job in named if not job.endswith("_batch"))
    for signature in map(signatures.get, warmed):
        for tensor in [*signature.inputs.values(), *signature.outputs.values()]:
            rows, *others = (axis.size for axis in tensor.tensor_shape.dim)
            assert rows == -1 and -1 not in others, tensor


def test_a_batching_server_refuses_scalars(exported, through_c):
    with pytest.raises(RefusedError, match="scalar"):
        server(through_c, exported("cygen").folder).predict("sample", [{"count": 1, "seed": 0}])


def test_a_servers_padding_of_plain_requests_is_harmless_or_refused(exported, through_c):
    folder, _, model = exported("graph-text")
    padding = server(through_c, folder, pad_variable_length_inputs=True)
    short = [[("MS Ada", "cargo", "tea")], [("Oslo", "cargo", "salt")]]
    long = [[("Oslo", "cargo", name) for name in "abc"]]
    answers = padding.predict("serving_default", [{"triples": short}, {"triples": long}])
    assert [text for answer in answers for text in answer["text"]] == model.predict(short + long)

    narrow = {"text": ["MS Ada carries tea."], "entities": [["MS Ada", "tea"]]}
    wide = {"text": ["a b c d"], "entities": [list("abcd")]}
    (alone,) = model.extract([{name: rows[0] for name, rows in narrow.items()}])
    (merged,) = padding.predict("extract", [narrow, wide])[0]["triples"]
    assert alone and [tuple(triple) for triple in merged if triple[1]] == alone
    two = {"text": narrow["text"] * 2, "entities": [["MS Ada", "tea"], ["Oslo", "tea"]]}
    with pytest.raises(RefusedError, match="use extract_batch"):
        padding.predict("extract", [two, wide])


def contents_of(folder):
    return b"".join(path.read_bytes() for path in folder.rglob("*") if path.is_file())


def test_an_export_holds_no_names(exported):
    folder, _, model = exported("graph-text")
    contents, vocabulary = contents_of(folder), model.vocabulary
    assert {f" {secret}" for secret in SECRETS} <= set(vocabulary.words)
    assert b" carries" in contents
    spoken = "".join(vocabulary.words[: vocabulary.spoken]).lower()
    # Short strings occur in any file of this size by chance.
    for name in [name for name in vocabulary.entities if len(name) > 7]:
        for form in name, name.replace("_", " "), name.replace("_", " ").lower():
            assert form.encode() not in contents or form.lower() in spoken
    assert not any(secret.encode() in contents for secret in SECRETS)
    assert model.export_contents()["holds"]["names"] == 0
    assert "include_names" in model.export_contents()["notes"][0]
    assert model.export_contents(include_names=True)["holds"]["names"] == len(vocabulary.entities)


def test_words_of_names_are_exported_only_as_hashes_and_long_numbers_not_at_all(exported):
    vocabulary = exported("graph-text").model.vocabulary
    words = [w.replace("Zwicknagl", "Other").replace("756", "111") for w in vocabulary.words]
    other = dataclasses.replace(vocabulary, words=words, entities=["Someone_Else"])
    (readable, hashed), (others, _) = (
        hide_name_words(without_names(v)) for v in (vocabulary, other)
    )
    assert words != vocabulary.words and readable == others
    assert " Zwicknagl" in hashed and not any("756" in word for word in hashed)


@pytest.mark.parametrize("include_names", [False, True])
def test_without_a_tagger_only_the_names_find_entities(include_names):
    corpora = with_secrets(*ck.data.unpair(ck.data.toy_corpus(10)))
    model = ck.models.GraphTextPreset(
        width=8, reader="lstm", tagger=False, least_probability=0
    ).build(*corpora)
    texts = [corpora[0][-1].text, ""]
    extract = model.endpoints(include_names)["extract"].batched.function
    answer = extract(tf.constant(texts), tf.constant(["[]", "[]"]))
    (error, none), (triples, _) = (answer[name].numpy() for name in ("error", "triples"))
    assert none == b""
    if include_names:
        assert error == b"" and [triples.decode()] == as_json(model.extract(texts[:1]))
        assert b"Quirinal_Zwicknagl" in triples
    else:
        assert b"without include_names" in error


@pytest.mark.parametrize("name", MODELS)
def test_an_export_holds_no_path_of_this_machine(exported, name):
    folder = exported(name).folder
    contents = contents_of(folder)
    places = folder.parents[1], Path(ck.__file__).parents[1], sys.prefix, sys.base_prefix
    assert not [place for place in places if os.fsencode(place) + b"/" in contents]
    assert b"site-packages" not in contents and not re.search(rb"\w{4}\.py\b", contents)


def test_a_start_that_is_missing_is_asked_for_before_export(tmp_path):
    model = LatentPreset(encoder_hidden=(4,), decoder_hidden=(4,), flow_steps=0).build("vae", TABLE)
    model.progress.assign(0.5)  # as in a checkpoint
    with pytest.raises(ValueError, match="fit_mixture"):
        model.export(tmp_path / "1")
    assert not (tmp_path / "1").exists()


def test_the_page_has_a_request_for_every_signature(exported):
    for name in "graph-text", "cycle-cvae", "cygen":
        shown = {case.signature for case in documented_cases(name)}
        jobs = set(exported(name).model.endpoints())
        assert jobs < shown <= set(exported(name).model.export_contents()["signatures"])


def test_python_needs_neither_cyclekeras_nor_keras(exported):
    some = [exported("cycle-cvae"), exported("conditional vae")]
    for (_, cases, _), answers in zip(some, through_python(some), strict=True):
        compare(cases, answers)


def test_a_row_of_another_width_is_refused_instead_of_broadcast(exported, through_c):
    cases = [Case(name, {"x": [[1.0]]}, "shape_of_x") for name in ("encode", "encode_batch")]
    check_alone(through_c, exported("cygen").folder, cases)


@pytest.mark.slow
@pytest.mark.parametrize("name", [*MODELS, *FURTHER_MODELS, "t5"])
def test_every_model_and_sampler_through_both_loaders(tmp_path, request, through_c, name):
    makers = (
        MODELS | FURTHER_MODELS | {"t5": lambda: graph_text(request.getfixturevalue("tiny_t5"))}
    )
    folder, cases, _ = result = export(name, makers[name], tmp_path)
    check_alone(through_c, folder, cases)
    check_merged(through_c, folder, cases, allowed_batch_sizes=[4, 7], max_batch_size=7)
    compare(cases, *through_python([result]))
    assert not any(secret.encode() in contents_of(folder) for secret in SECRETS)


@pytest.mark.slow
def test_a_model_in_bfloat16_runs_on_plain_cpu_kernels(tmp_path, through_c):
    images = {"network": "conv", "width": 2, "precision": "mixed_bfloat16"}
    makers = {"a": lambda: latent("vae", IMAGES, **images)}
    for name, make in (makers | {"b": lambda: graph_text(dtype="mixed_bfloat16")}).items():
        folder, cases, _ = export(name, make, tmp_path)
        # Kernels round differently at this precision, so only the refusals are compared.
        for case in cases:
            for output in set(case.expected) - {"error"} if isinstance(case.expected, dict) else ():
                del case.expected[output]
        check_alone(through_c, folder, cases)
