"""Processor time and memory of the dense and the TF-GNN graph encoder, as one graph grows.

python benchmarks/graph_encoders.py

A pass is forward and backward. Each encoder runs in a process of its own, and its memory is how
far the peak has risen since a first pass over the smallest graph.
"""

import argparse
import json
import multiprocessing
import resource
import statistics
import time
from collections.abc import Sequence

import numpy as np
import tensorflow as tf

import cyclekeras as ck

WORDS, RELATIONS = 1000, 100
ENCODERS = {"dense": ck.layers.GraphEncoder, "tfgnn": ck.layers.TFGNNEncoder}


def random_graph(nodes: int) -> dict[str, np.ndarray]:
    """About as many triples as entities. A triple is two nodes, and the root is one."""
    rng, triples = np.random.default_rng(0), (nodes - 1) // 3
    entities = nodes - 1 - 2 * triples
    return {
        "entity_words": rng.integers(1, WORDS, (1, entities, 3), "int32"),
        "subjects": rng.integers(0, entities, (1, triples), "int32"),
        "relations": rng.integers(1, RELATIONS, (1, triples), "int32"),
        "objects": rng.integers(0, entities, (1, triples), "int32"),
        "relation_words": rng.integers(1, WORDS, (1, triples, 2), "int32"),
    }


def peak_megabytes() -> float:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024


def measure(name: str, sizes: Sequence[int], width: int, passes: int) -> None:
    encoder = ENCODERS[name](WORDS, RELATIONS, width, expansion=2)

    def gradients(graph: dict[str, tf.Tensor]) -> list[tf.Tensor]:
        with tf.GradientTape() as tape:
            loss = tf.reduce_sum(tf.sin(encoder(graph)["nodes"]))
        return [g for g in tape.gradient(loss, encoder.trainable_variables) if g is not None]

    one_pass = ck.backend.compiled(gradients, encoder, varying=True)
    one_pass(random_graph(sizes[0]))
    resting = peak_megabytes()
    for nodes in sizes:
        graph, seconds = random_graph(nodes), []
        for _ in range(passes):
            start = time.process_time()
            one_pass(graph)
            seconds.append(time.process_time() - start)
        row = {
            "encoder": name,
            "nodes": nodes,
            "processor_ms": round(1000 * statistics.median(seconds), 1),
            "added_megabytes": round(peak_megabytes() - resting),
        }
        print(json.dumps(row), flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--nodes", type=int, nargs="+", default=[10, 100, 500, 1000, 2500, 5000])
    parser.add_argument("--width", type=int, default=256)
    parser.add_argument("--passes", type=int, default=5)
    flags = parser.parse_args()
    for name in ENCODERS:
        arguments = name, sorted(flags.nodes), flags.width, flags.passes
        process = multiprocessing.get_context("spawn").Process(target=measure, args=arguments)
        process.start()
        process.join()
        if process.exitcode:
            raise SystemExit(f"The {name} encoder's process ended with status {process.exitcode}.")


if __name__ == "__main__":
    main()
