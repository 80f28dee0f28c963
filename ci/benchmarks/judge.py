"""How often the leak judge is wrong, on families of series that it was not tuned on."""

from __future__ import annotations

import json
import math
import statistics
import tempfile
from collections.abc import Callable
from pathlib import Path
from random import Random

from common import SHAKEDOWN, print_section, run
from programs.families import HEALTHY, LEAKING, Family

LENGTHS = (60, 200)
DRAWS = 100
# The bytes and the blocks after each trial.
Series = list[tuple[int, int]]


def history(series: Series) -> str:
    changes = [[sample, size, 0, blocks, 0] for sample, (size, blocks) in enumerate(series)]
    process = {"pid": 1, "last_sample": len(series) - 1}
    samples = [{"seconds": i, "trials": i + 1, "at_mark": True} for i in range(len(series))]
    processes = [process, {**process, "series": [{"resource": "heap", "changes": changes}]}]
    whole = {"format": 1, "trials": len(series), "by_marks": True}
    return json.dumps({**whole, "samples": samples, "processes": processes})


def shakedown(series: Series) -> bool:
    with tempfile.TemporaryDirectory() as folder:
        saved, report = Path(folder, "history.json"), Path(folder, "report.json")
        saved.write_text(history(series))
        run(SHAKEDOWN, "leak", "--history", saved, "--json", report, expected=(0, 1))
        return bool(json.loads(report.read_text())["verdict"] == "findings")


def more_at_the_end(series: Series) -> bool:
    return series[-1][0] > series[len(series) // 2][0]


def fitted_line(series: Series) -> bool:
    sizes = [size for size, _ in series[len(series) // 2 :]]
    if len(set(sizes)) == 1:
        return False
    r = statistics.correlation(range(len(sizes)), sizes)
    return r * math.sqrt(len(sizes) - 2) > 3 * math.sqrt(max(1 - r * r, 0))


JUDGES: list[Callable[[Series], bool]] = [shakedown, more_at_the_end, fitted_line]


def shares_wrong(name: str, family: Family, leaks: bool) -> list[float]:
    """For each judge, at each length."""
    draws = [
        [
            [(sum(held), len(held)) for held in family(Random(f"{name} {trials} {seed}"), trials)]
            for seed in range(DRAWS)
        ]
        for trials in LENGTHS
    ]
    return [sum(judge(s) != leaks for s in some) / DRAWS for judge in JUDGES for some in draws]


def row(name: str, shares: list[float]) -> list[str]:
    controls = [statistics.mean(shares[i : i + len(LENGTHS)]) for i in (2, 4)]
    return [name, *(f"{share:.1%}" for share in shares[: len(LENGTHS)] + controls)]


def main() -> None:
    rows = []
    for title, families, leaks in (("Missed", LEAKING, True), ("False alarms", HEALTHY, False)):
        shares = {name: shares_wrong(name, family, leaks) for name, family in families.items()}
        means = [statistics.mean(column) for column in zip(*shares.values(), strict=True)]
        rows.append(row(f"**{title}, in all**", means))
        rows += [row(name, each) for name, each in shares.items()]
    print_section(
        "How often the leak judge is wrong",
        "`ci/benchmarks/programs/families.py` makes up the blocks that one stack holds after each "
        "trial. We wrote these families before the judge and did not tune it on them. Each is "
        f"drawn {DRAWS} times at each length and judged by `shakedown leak --history`. A leak "
        "that gets only a warning counts as missed. The last two columns are simple rules on the "
        "same draws: more bytes at the end than at the middle, and a least-squares line through "
        "the second half whose slope is above three standard errors.",
        ["Family", *(f"{trials} trials" for trials in LENGTHS), "End above middle", "Fitted line"],
        rows,
    )


if __name__ == "__main__":
    main()
