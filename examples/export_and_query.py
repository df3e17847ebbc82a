"""Export a model in TF Serving's layout, and query it with nothing but TensorFlow.

    python examples/export_and_query.py --out serving

Prints the inputs of each signature, then some samples and their codes.
"""

import json

import tensorflow as tf
from absl import app, flags

import cyclekeras as ck
from cyclekeras.data.arrays import Array

OUT = flags.DEFINE_string("out", None, "The folder of versions.", required=True)
EPOCHS = flags.DEFINE_integer("epochs", 20, "Passes over the points.")
POINTS = flags.DEFINE_integer("points", 20_000, "How many points to train on.")


def main(_: list[str]) -> None:
    x = ck.data.pinwheel(POINTS.value)[0]
    model = ck.models.LatentPreset(flow_steps=0, sampler_steps=0).build("vae", Array(x))
    model.fit(x, batch_size=256, epochs=EPOCHS.value, verbose=0)
    path = ck.serving.export_next_version(model, OUT.value)

    served = tf.saved_model.load(path).signatures
    print(json.dumps({name: list(served[name].structured_input_signature[1]) for name in served}))
    # A server that batches takes these signatures, which have a seed for each row.
    samples = served["sample_batch"](seed=tf.range(3))["x"]
    codes = served["encode_batch"](x=samples)["z"]
    print(json.dumps({"x": samples.numpy().tolist(), "z": codes.numpy().tolist()}))


if __name__ == "__main__":
    app.run(main)
