import subprocess
import sys
from pathlib import Path

import numpy as np

BENCHMARKS = Path(__file__).parents[1] / "benchmarks"


def test_the_check_passes_small_on_a_cpu():
    command = [sys.executable, BENCHMARKS / "gpu_check.py", "--small", "--cases=affine"]
    lines = subprocess.check_output(command, text=True).splitlines()
    row = dict(zip(*(line.strip("| ").split(" | ") for line in lines[0:3:2]), strict=True))
    assert (row["Case"], row["Compilations"], row["Result"]) == ("`affine`", "1", "ok")
    assert all(float(row[gap]) < 1e-4 for gap in ("Losses", "Outputs", "Gradient"))


def test_a_wrong_number_or_a_nan_is_a_fault(monkeypatch):
    monkeypatch.syspath_prepend(BENCHMARKS)
    from device_check import verdict

    ones = np.ones(3)
    cpu = {"losses": ones, "gradient": ones, "outputs": {"x": ones, "labels": np.arange(3)}}
    device = cpu | {"losses": ones * np.nan, "gradient": 1.1 * ones}
    assert verdict.faults(verdict.gaps(cpu, cpu)) == []
    faults = verdict.faults(verdict.gaps(device, cpu))
    assert sorted(fault.split()[0] for fault in faults) == ["gradient", "losses"]
