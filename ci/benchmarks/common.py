"""What the benchmarks share: where the programs are, and how figures are printed."""

from __future__ import annotations

import os
from collections.abc import Iterable, Sequence
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
PREFIX = Path(os.environ.get("SHAKEDOWN_PREFIX", ROOT / "build" / "dev")).resolve()
SHAKEDOWN = PREFIX / "bin" / "shakedown"
MRT = PREFIX / "bin" / "mrt"


def print_section(
    title: str, method: str, columns: Sequence[str], rows: Iterable[Sequence[object]]
) -> None:
    """Prints one section of docs/figures.md."""
    print(f"## {title}\n\n{method}\n")
    print("| " + " | ".join(columns) + " |")
    print("|" + "---|" * len(columns))
    for row in rows:
        print("| " + " | ".join(str(cell) for cell in row) + " |", flush=True)
    print()
