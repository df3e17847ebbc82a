"""TF-GNN's GATv2 as the graph encoder, on a generated corpus. Needs the extra `gnn`.

    python examples/tfgnn_encoder.py

Prints how far training moved GATv2's weights, and a text.
"""

import json

import numpy as np
from absl import app, flags

import cyclekeras as ck

STEPS = flags.DEFINE_integer("steps", 800, "Batches to train on.")
WIDTH = flags.DEFINE_integer("width", 48, "The width of the networks, a multiple of 8.")


def main(_: list[str]) -> None:
    with ck.layers.tfgnn_scope() as tfgnn:
        from tensorflow_gnn.models import gat_v2

        gat = gat_v2.GATv2HomGraphUpdate(
            num_heads=4, per_head_channels=WIDTH.value // 4, receiver_tag=tfgnn.TARGET
        )
    texts, graphs = ck.data.unpair(ck.data.toy_corpus(2000), halves=True)
    preset = ck.models.GraphTextPreset(
        width=WIDTH.value, learning_rate=6e-3, graph_encoder="tfgnn", tagger=False
    )
    model = preset.build(texts, graphs, updates=[gat])

    (adopted,) = model.graph_encoder.updates
    before = adopted.get_weights()
    model.fit(texts, graphs, steps_per_epoch=STEPS.value)
    moved = max(np.abs(a - b).max() for a, b in zip(before, adopted.get_weights(), strict=True))
    (text,) = model.predict([[("MS_Ada", "cargo", "tea")]])
    print(json.dumps({"moved": float(moved), "text": text}))


if __name__ == "__main__":
    app.run(main)
