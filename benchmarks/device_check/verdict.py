"""How far a device's results are from the CPU's, and whether that is too far."""

from typing import Any

import numpy as np

# TF32 rounds each factor by up to 0.05%. A network may gather twenty times that, and training twice
# as much again. An inverse has to be as good as the tests ask of a CPU. A label or a text is a
# choice of the likeliest, and a barely trained model has many near ties.
LIMITS = {"losses": 0.02, "outputs": 0.01, "choices": 0.25, "gradient": 0.01, "inverse": 1e-4}


def gaps(device: dict[str, Any], cpu: dict[str, Any]) -> dict[str, float]:
    """Those of `LIMITS` that the case has. `choices` is a share, and the others are relative."""
    found: dict[str, list[float]] = {}
    for name in device.keys() & cpu.keys() - {"outputs", "noise"}:
        found[name] = [_relative(device[name], cpu[name])]
    if "inverse" in found:
        found["inverse"].append(_relative(device["inverse"], device["noise"]))
    for name, theirs in cpu.get("outputs", {}).items():
        ours = device["outputs"][name]
        if ours.dtype.kind == "f":
            found.setdefault("outputs", []).append(_relative(ours, theirs))
        else:
            found.setdefault("choices", []).append(np.mean(ours != theirs))
    return {name: float(np.max(values)) for name, values in found.items()}


def faults(found: dict[str, float]) -> list[str]:
    """A NaN is a fault too."""
    return [f"{name} over {LIMITS[name]:g}" for name in found if not found[name] <= LIMITS[name]]


def _relative(ours: np.ndarray, right: np.ndarray) -> float:
    return float(np.linalg.norm(ours - right) / np.linalg.norm(right))
