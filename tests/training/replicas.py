"""Trains on two replicas and prints what happened as JSON. Devices are set once a process.

python -m tests.training.replicas mirrored|workers|jax FOLDER EXPERIMENT...
"""

import json
import os
import signal
import sys

import keras
import numpy as np
from keras import ops

MODE, FOLDER, *EXPERIMENTS = sys.argv[1:]
if MODE == "jax":
    import jax

    jax.config.update("jax_num_cpu_devices", 2)
    scope = keras.distribution.DataParallel().scope
else:
    import tensorflow as tf

    if MODE == "mirrored":
        cpu = tf.config.list_physical_devices("CPU")[0]
        tf.config.set_logical_device_configuration(
            cpu, [tf.config.LogicalDeviceConfiguration()] * 2
        )
        scope = tf.distribute.MirroredStrategy(["CPU:0", "CPU:1"]).scope
    else:
        scope = tf.distribute.MultiWorkerMirroredStrategy().scope

import cyclekeras as ck  # noqa: E402
from cyclekeras.backend.noise import normal_like  # noqa: E402
from cyclekeras.cycle_cvae.preset import CyclePreset  # noqa: E402
from cyclekeras.cygen.preset import LatentPreset  # noqa: E402
from cyclekeras.graph_text.datasets.toy_corpus import toy_corpus  # noqa: E402
from cyclekeras.graph_text.datasets.webnlg import unpair  # noqa: E402
from cyclekeras.io.arrays import Array  # noqa: E402
from tests.training.noisy import Noisy, X, endless, flat_weights, noisy  # noqa: E402

QUIET = {"shuffle": False, "verbose": 0}


def gradient():
    """Plain descent without noise. On TensorFlow the last batch leaves one replica no row."""
    with scope():
        model = Noisy(0.0, rates={}, clip_norm=0.5)
        model.build(X.shape)
        model.dense.set_weights([np.full((3, 3), 0.5), np.zeros(3)])
        model.compile(keras.optimizers.SGD(0.1), jit_compile=True)
        rows, size = (X[:16], 8) if MODE == "jax" else (X[:15], 7)
        model.fit(rows, batch_size=size, **QUIET)
        loss = model.evaluate(rows, batch_size=size, verbose=0)[0]
    weights = [weight.tolist() for weight in model.dense.get_weights()]
    return {"rows": len(rows), "size": size, "weights": weights, "loss": loss}


def shares():
    """The rows, the noise and the dropout mask that each replica of this process gets."""
    seen = []

    class Watched(Noisy):
        def loss_terms(self, x, seed, training):
            mask = self.dropout(ops.ones(32), training=True)
            parts = [x[:, 0], normal_like(ops.zeros(4), seed), mask]
            tf.numpy_function(lambda *parts: seen.append([p.tolist() for p in parts]), parts, [])
            return super().loss_terms(x, seed, training)

    files = tf.data.TextLineDataset([f"{FOLDER}/{shard}.txt" for shard in (0, 1)])
    with scope():
        model = Watched(seed=0)
        model.compile(jit_compile=False)
    model.fit(files.map(lambda line: tf.fill([3], tf.strings.to_number(line))).batch(4), **QUIET)
    return seen


def clock():
    with scope():
        model = noisy()
    seconds = 0.5 if model.workers.is_chief else 1e6
    model.fit(endless(), callbacks=[ck.training.Pace(seconds)], **QUIET)
    return flat_weights(model).tolist()


def resumed(stop=None, checkpointed=True):
    """With `stop`, the worker that is not the chief sends itself that signal after a step."""

    class Stop(keras.callbacks.Callback):
        def on_train_batch_begin(self, batch, logs=None):
            if stop and batch == stop[1] and not self.model.workers.is_chief:
                os.kill(os.getpid(), stop[0])

    callbacks = [Stop(), *[ck.training.Checkpoint(f"{FOLDER}/fit", seconds=0)] * checkpointed]
    with scope():
        model = noisy()
        model.fit(endless(), steps_per_epoch=9, callbacks=callbacks, **QUIET)
    return flat_weights(model).tolist()


def unbroken():
    return resumed(checkpointed=False)


def terminated():
    try:
        resumed((signal.SIGTERM, 2))
    except SystemExit as stop:
        return stop.code


def killed():
    resumed((signal.SIGKILL, 6))


def family(kind):
    keras.utils.set_random_seed(0)
    rows, labels = X[:16], np.arange(16) % 2
    with scope():
        if kind == "graph-text":
            data = unpair(toy_corpus(2 if MODE == "jax" else 40))
            data = [side[:1] for side in data] if MODE == "jax" else data
            model = ck.models.GraphTextPreset(width=8, reader="lstm", heads=1, latent=2).build(
                *data
            )
        elif kind == "affine":
            model, data = ck.models.AffineCycleCVAE(3, 1, 2, tries=1), (rows, rows[:, :1])
            model.build(rows.shape)
            model.compile()
        elif kind == "cycle-cvae":
            preset = CyclePreset(width=4, depth=1, steps_per_execution=2)
            model, data = preset.build(Array(rows), ["a", "b"]), (rows, labels)
        else:
            sizes = {"encoder_hidden": (4,), "decoder_hidden": (4,), "draws": 1, "components": 1}
            preset = LatentPreset(flow_steps=int(kind == "cygen"), **sizes)
            model, data = preset.build(kind, Array(rows)), (rows,)
        before = flat_weights(model)
        history = model.fit(*data, batch_size=4, steps_per_epoch=4, verbose=0).history
        answer = model.predict(data[-1][:2] if kind == "graph-text" else rows, verbose=0)
    after = flat_weights(model)
    return {
        "weights": after.tolist(),
        "moved": float(np.mean(after != before)),
        "loss": history["loss"][0],
        "answers": len(answer),
    }


for name in EXPERIMENTS:
    print(json.dumps({name: globals()[name]() if name in globals() else family(name)}), flush=True)
