"""A tiny instance of every public model and layer, with inputs for it."""

import keras
import numpy as np

import cyclekeras as ck
from cyclekeras.layers import Categorical, Gaussian

X = np.random.default_rng(0).normal(size=(16, 2)).astype("float32")
TEXTS, GRAPHS = ck.data.unpair(ck.data.toy_corpus(4))
TEXTS, GRAPHS = TEXTS[:2], [graph[:1] for graph in GRAPHS[:2]]
SIZES = {"width": 8, "heads": 1, "latent": 2, "reader": "lstm"}


def latent(kind):
    sizes = {"encoder_hidden": (4,), "decoder_hidden": (4,), "flow_steps": 0, "sampler_steps": 0}
    return ck.models.LatentPreset(draws=1, components=1, **sizes).build(kind, X), [X]


def cycle(latent_size):
    preset = ck.models.CyclePreset(width=4, depth=1, latent_size=latent_size)
    return preset.build(X, ["a", "b"]), [X, np.arange(8) % 2]


def affine():
    model = ck.models.AffineCycleCVAE(2, 1, 1, tries=0)
    model.build(X.shape)
    return model, [X, X[:8, :1]]


def t5(folder):
    preset = ck.models.T5Preset(t5=folder, **SIZES)
    return preset.take_over(preset.build(TEXTS, GRAPHS), TEXTS), [TEXTS, GRAPHS]


MODELS = {
    **{
        kind: lambda kind=kind: latent(kind.lower())
        for kind in ("CyGen", "VAE", "DAE", "BiGAN", "GibbsNet")
    },
    "CycleCVAE": lambda: cycle(1),
    "CycleBase": lambda: cycle(0),
    "AffineCycleCVAE": affine,
    "GraphText": lambda: (ck.models.GraphTextPreset(**SIZES).build(TEXTS, GRAPHS), [TEXTS, GRAPHS]),
    "UMT": lambda: (ck.models.UMT.for_corpus(TEXTS, GRAPHS, width=8), [TEXTS, GRAPHS]),
    "T5GraphText": t5,
}


def ids(**features):
    return {name: keras.ops.convert_to_tensor(values, "int32") for name, values in features.items()}


def text():
    names = ids(entity_words=[[[12], [13]]], reader_names=[[[6], [7]]], entity_shapes=[[[3], [3]]])
    return names | ids(tokens=[[-1, 11, -2, 1]], reader_tokens=[[[0], [5], [0], [0]]])


def graph():
    triple = ids(subjects=[[0]], relations=[[2]], objects=[[1]], relation_words=[[[11]]])
    return triple | ids(entity_words=[[[12], [13]]])


def encoded():
    keras.utils.set_random_seed(0)
    return ck.layers.GraphEncoder(20, 3, 8)(graph())


def t5_stack(folder, **options):
    return ck.layers.T5(ck.models.load_t5(folder)[0], **options)


def tiny_bert(**options):
    import keras_hub

    return ck.layers.PretrainedEncoder(
        keras_hub.models.BertBackbone(12, 1, 2, 8, 16), 2, 3, **options
    )


def t5_graph():
    return graph() | ids(source=[[5, 6, 7]], roles=[[1, 2, 7]], entity_subwords=[[[5], [7]]])


VECTORS, REAL = np.linspace(0, 1, 24, dtype="float32").reshape(1, 3, 8), np.ones((1, 3), bool)
L = ck.layers

# For each layer: how to make it with Keras's options, and how to get a tensor out of it.
LAYERS = {
    "Gaussian": (lambda **o: Gaussian(units=3, **o), lambda layer: layer.mean(X)),
    "GaussianMixture": (lambda **o: L.GaussianMixture(**o), lambda layer: layer.mean(X)),
    "Bernoulli": (lambda **o: L.Bernoulli(units=3, **o), lambda layer: layer.mean(X)),
    "Categorical": (lambda **o: Categorical(units=3, **o), lambda layer: layer.mean(X)),
    "SylvesterFlow": (lambda **o: L.SylvesterFlow(steps=1, **o), lambda layer: layer.centre(X)),
    "ColumnScaling": (lambda **o: L.ColumnScaling.from_values(X, **o), lambda layer: layer(X)),
    "LatentMixture": (
        lambda **o: L.LatentMixture(2, 1, **o),
        lambda layer: layer.sample(np.zeros(3, "int32"), ck.backend.as_seed(0)),
    ),
    "WordEmbedding": (
        lambda **o: L.WordEmbedding(20, 8, **o),
        lambda layer: layer(np.array([[3]])),
    ),
    "BiLSTM": (lambda **o: L.BiLSTM(8, **o), lambda layer: layer(VECTORS, REAL)),
    "GraphAttention": (
        lambda **o: L.GraphAttention(8, **o),
        lambda layer: layer(VECTORS, np.ones((1, 3, 3), bool)),
    ),
    "TextEncoder": (
        lambda **o: L.TextEncoder(20, 8, 1, **o),
        lambda layer: layer(text())["tokens"],
    ),
    "EntityTagger": (
        lambda **o: L.EntityTagger(20, 8, **o),
        lambda layer: layer(np.array([[11, 12]])).logits,
    ),
    "RelationClassifier": (
        lambda **o: L.RelationClassifier(L.TextEncoder(20, 8, 1, **o), [1.0], **o),
        lambda layer: layer(text()).logits,
    ),
    "LSTMEncoder": (
        lambda **o: L.LSTMEncoder(20, 8, 1, **o),
        lambda layer: layer(layer.embed(np.array([[5, 6, 7]])), REAL),
    ),
    "PretrainedEncoder": (tiny_bert, lambda layer: layer(layer.embed(np.array([[5, 6, 7]])), REAL)),
    "RelationMatcher": (
        lambda **o: L.RelationMatcher(L.LSTMEncoder(20, 8, 1, **o), 8, **o),
        lambda layer: layer(text(), ids(reader_relations=[[5], [8]])).logits,
    ),
    "FactMemory": (
        lambda **o: L.FactMemory(11, 2, **o),
        lambda layer: layer(text()["reader_names"]),
    ),
    "GraphEncoder": (
        lambda **o: L.GraphEncoder(20, 3, 8, **o),
        lambda layer: layer(graph())["nodes"],
    ),
    "TFGNNEncoder": (
        lambda **o: L.TFGNNEncoder(20, 3, 8, **o),
        lambda layer: layer(graph())["nodes"],
    ),
    "TextDecoder": (
        lambda **o: L.TextDecoder(20, 8, **o),
        lambda layer: layer(encoded()).log_prob(text()),
    ),
    "T5": (t5_stack, lambda layer: layer.encode(layer.embed(np.array([[5, 6, 7]])), REAL)),
    "T5Writer": (
        lambda folder, **o: L.T5Writer(t5_stack(folder, **o), [5], **o),
        lambda layer: layer.encode(t5_graph())["nodes"],
    ),
}
