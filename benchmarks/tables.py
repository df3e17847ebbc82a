"""Seconds that `check_tables` takes, best of three, as the tables grow.

python benchmarks/tables.py
"""

import functools
import json
import timeit

import numpy as np

from cyclekeras.theory import check_tables


def conditionals(joint: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    return joint / joint.sum(axis=0), joint / joint.sum(axis=1, keepdims=True)


def main() -> None:
    rng = np.random.default_rng(0)
    for size in (500, 1000, 2000):
        joint = rng.random((size, size))
        p, q = conditionals(joint)
        cases = {
            "dense": (p, q),
            "incompatible": (p, conditionals(rng.random((size, size)))[1]),
            "rounded": (p.round(5), q.round(5)),
            "banded": conditionals(np.triu(np.tril(joint, 1))),
        }
        for name, pair in cases.items():
            check = functools.partial(check_tables, *pair)
            seconds = min(timeit.repeat(check, number=1, repeat=3))
            result = {"compatible": check().compatible, "seconds": round(seconds, 3)}
            print(json.dumps({"size": size, "case": name, **result}), flush=True)


if __name__ == "__main__":
    main()
