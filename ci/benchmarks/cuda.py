"""What --cuda adds to a kernel launch, against the stand-in driver."""

from __future__ import annotations

import statistics
import tempfile
from pathlib import Path

from common import ROOT, SHAKEDOWN, print_section, run

RUNS = 7
WATCHERS: dict[str, list[object]] = {
    "Alone": [],
    "`run --no-cuda`": [SHAKEDOWN, "run", "--no-cuda", "--"],
    "`hang --cuda`": [SHAKEDOWN, "hang", "--cuda", "--"],
    "`run --cuda`": [SHAKEDOWN, "run", "--cuda", "--"],
}


def build(folder: Path) -> Path:
    sources, driver, program = ROOT / "corpora/cuda", folder / "libcuda.so.1", folder / "launches"
    shared = ["-shared", "-fPIC", "-pthread", "-Wl,-Bsymbolic,-soname,libcuda.so.1"]
    run("cc", "-O2", *shared, sources / "driver.c", "-o", driver)
    run("cc", "-O2", sources / "launches.c", driver, f"-Wl,-rpath,{folder}", "-o", program)
    return program


def main() -> None:
    times: dict[str, list[float]] = {name: [] for name in WATCHERS}
    with tempfile.TemporaryDirectory() as folder:
        program = build(Path(folder))
        for _ in range(RUNS):
            for name, watcher in WATCHERS.items():
                times[name].append(float(run(*watcher, program)))
    medians = {name: statistics.median(each) for name, each in times.items()}
    print_section(
        "A CUDA launch",
        "CPU time of `cuLaunchKernel` against the stand-in driver, with a synchronise after every "
        f"hundred. The median of {RUNS} runs of two million launches each. No GPU was used.",
        ["Watched by", "Each launch", "Added"],
        [[name, f"{ns:.0f} ns", f"{ns - medians['Alone']:.0f} ns"] for name, ns in medians.items()],
    )


if __name__ == "__main__":
    main()
