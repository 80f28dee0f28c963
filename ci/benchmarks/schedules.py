"""Runs to the first hang under `hang --seed`, beside plain reruns and plain random delays."""

from __future__ import annotations

import statistics
import subprocess
import sys
import tempfile
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from common import ROOT, SHAKEDOWN, check_status, print_section, words

RUNS, HANGS_WANTED, REPEATS = 100, 3, 5
# Most of the time goes in the control's sleeps and in waiting for a hang to be certain.
SEARCHES_AT_ONCE = 6
Method = Callable[[list[object], int], bool]


def hangs(options: list[object], job: list[object]) -> bool:
    command = words(SHAKEDOWN, "hang", "--stall", 0.3, "--timeout", 20, *options, "--", *job)
    status = subprocess.run(command, capture_output=True).returncode
    check_status(command, status, expected=(0, 1))
    return status == 1


def compile_c(source: Path, folder: str, *flags: str) -> Path:
    built = Path(folder, source.stem)
    compiler = ["c++", "-std=c++20"] if source.suffix == ".cpp" else ["cc"]
    subprocess.run([*compiler, "-O1", "-pthread", *flags, source, "-o", built], check=True)
    return built


def search(method: Method, job: list[object]) -> tuple[float, str, str]:
    """The mean runs to a hang, as a number and as text, and how often the first seed repeats."""
    guilty: list[int] = []
    seed = 0
    while seed < RUNS and len(guilty) < HANGS_WANTED:
        seed += 1
        if method(job, seed):
            guilty.append(seed)
    if not guilty:
        return RUNS, f"none in {RUNS}", ""
    again = sum(method(job, guilty[0]) for _ in range(REPEATS))
    return seed / len(guilty), f"{seed / len(guilty):.1f}", f"{again} of {REPEATS}"


def main() -> None:
    with tempfile.TemporaryDirectory() as folder, ThreadPoolExecutor(SEARCHES_AT_ONCE) as pool:
        source = ROOT / "ci/benchmarks/programs/random_delays.c"
        delays = f"LD_PRELOAD={compile_c(source, folder, '-shared', '-fPIC')}"
        methods: list[Method] = [
            lambda job, seed: hangs([], job),
            lambda job, seed: hangs([], ["env", delays, f"DELAY_SEED={seed}", *job]),
            lambda job, seed: hangs(["--seed", seed], job),
        ]
        races = sorted((ROOT / "corpora/job/races").glob("*.[cp]*"))
        searches = {}
        for race in sorted(races, key=lambda race: race.suffix != ".py"):  # the slowest first
            is_python = race.suffix == ".py"
            job: list[object] = (
                [sys.executable, "-S", race] if is_python else [compile_c(race, folder)]
            )
            searches[race] = [pool.submit(search, method, job) for method in methods]
        rows, means = [], []
        for race in races:
            plain, delayed, turns = (future.result() for future in searches[race])
            rows.append([f"`{race.name}`", plain[1], *delayed[1:], *turns[1:]])
            means.append((plain[0], delayed[0], turns[0]))
    plain_mean, delayed_mean, turns_mean = (
        f"{statistics.geometric_mean(column):.1f}" for column in zip(*means, strict=True)
    )
    rows.append(
        [f"Geometric mean, with none as {RUNS}", plain_mean, delayed_mean, "", turns_mean, ""]
    )
    print_section(
        "Rare hangs",
        f"Mean runs to a hang for the races of `corpora/job/races`, over seeds from 1 until "
        f"{HANGS_WANTED} hangs or {RUNS} runs; and how often the first guilty seed hangs again. "
        f"`shakedown hang` judges every run, {SEARCHES_AT_ONCE} at a time. The random delays are a "
        "preloaded library that sleeps for 10 µs to 20 ms before one call in four. We wrote all "
        "but two of the races, and tuned the schedules on them.",
        ["Race", "Plain reruns", "Random delays", "Repeats", "`hang --seed`", "Repeats"],
        rows,
    )


if __name__ == "__main__":
    main()
