"""The results as lines of a Markdown table."""

from typing import Any

from device_check.verdict import LIMITS

_COSTS = ("Compilations", "Compile time", "Step", "Peak memory")
_COLUMNS = ("Case", *_COSTS, *map(str.capitalize, LIMITS), "Result")
HEADER = f"| {' | '.join(_COLUMNS)} |\n{'|---' * len(_COLUMNS)}|"


def line(name: str, costs: dict[str, Any], gaps: dict[str, float], result: str) -> str:
    spent = [""] * len(_COSTS)
    if costs:
        spent = [
            str(costs["compilations"]),
            f"{costs['compile_seconds']:.1f} s",
            f"{1000 * costs['step_seconds']:.2f} ms",
            f"{costs['peak_bytes'] / 2**20:,.0f} MB",
        ]
    apart = [_gap(gaps[column], column) if column in gaps else "" for column in LIMITS]
    return f"| {' | '.join([f'`{name}`', *spent, *apart, result])} |"


def _gap(value: float, column: str) -> str:
    if column == "choices":
        return f"{value:.0%}"
    return f"{value:.1e}" if value else "0"
