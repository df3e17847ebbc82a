"""The measurements as Markdown."""

from collections.abc import Sequence
from typing import Any

HEADER = [
    *("Case", "Input", "Time", "Growth", "First call"),
    *("Of peak matmul throughput", "Peak memory", "Peer", "Times as fast"),
]


def as_markdown(rows: Sequence[dict[str, Any]], dtype: str) -> str:
    rate = max(row["flops_per_second"] for row in rows)
    lines = [HEADER, ["---"] * len(HEADER), *(_cells(row, rate) for row in rows)]
    intro = (
        f"{rows[0]['machine']}; {dtype}. A large matrix product runs at {rate / 1e9:.0f} GFLOP/s."
    )
    return f"{intro}\n\n" + "".join(f"| {' | '.join(cells)} |\n" for cells in lines)


def _cells(row: dict[str, Any], rate: float) -> list[str]:
    sizes, seconds, peer = row["sizes"], row["seconds"], row.get("peer_seconds")
    tenfold = len(sizes) > 1 and round(sizes[-1] / sizes[-2]) == 10
    return [
        f"`{row['case']}`",
        f"{' / '.join(f'{size:,}' for size in sizes)} {row['unit']}" if row["unit"] else "",
        " / ".join(map(_duration, seconds)),
        f"{seconds[-1] / seconds[-2]:.1f}" if tenfold else "",
        _duration(row["first_seconds"]) if "first_seconds" in row else "",
        " / ".join(
            f"{n / s / rate:.1%}" for n, s in zip(row.get("flops", ()), seconds, strict=False)
        ),
        f"{row['peak_megabytes'] / 1024:.1f} GB",
        _duration(peer) if peer else "",
        f"{peer / seconds[0]:.1f}" if peer else "",
    ]


def _duration(seconds: float) -> str:
    return f"{seconds:.3g} s" if seconds >= 0.9995 else f"{1000 * seconds:.3g} ms"
