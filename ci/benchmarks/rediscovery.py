"""How soon the fuzzers rediscover each defect of the catalogue, knowing nothing of it."""

from __future__ import annotations

import argparse
import json
import math
import os
import queue
import statistics
import subprocess
import sys
import tempfile
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from common import SHAKEDOWN, print_section

ENGINES = ("libfuzzer", "afl")


@dataclass
class Trial:
    seconds: float = math.inf
    found_as: str = ""


def shakedown(folder: Path, *words: object, core: int | None = None) -> tuple[int, Any]:
    report = folder / "report.json"
    report.unlink(missing_ok=True)
    pinning = [] if core is None else ["taskset", "--cpu-list", str(core)]
    command = [*pinning, str(SHAKEDOWN), *map(str, words), "--json", str(report)]
    done = subprocess.run(command, capture_output=True, errors="replace")
    if done.returncode not in (0, 1):
        sys.exit(f"{' '.join(command)} exited with {done.returncode}:\n{done.stderr}")
    return done.returncode, json.loads(report.read_text())


def run_trial(defect: str, engine: str, seed: int, limit_s: float, core: int) -> Trial:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        words = ["--dir", folder / "campaign", "--time", limit_s, "--seed", seed]
        status, report = shakedown(
            folder, "fuzz", "run", *words, "--defect", defect, "--engine", engine, core=core
        )
        if status == 0:
            return Trial()
        find = next(finding for finding in report["findings"] if finding["level"] == "error")
        with_defect, _ = shakedown(folder, "fuzz", "repro", find["input"], "--defect", defect)
        without, _ = shakedown(folder, "fuzz", "repro", find["input"])
        if find["from_corpus"] or (with_defect, without) != (1, 0):
            print(f"{defect}, {engine}, seed {seed}: not counted: {find}", file=sys.stderr)
            return Trial()
        return Trial(find["found_after_seconds"], f"`{find['kind']}` in `{find['target']}`")


def run_trials(
    defect: str, engine: str, options: argparse.Namespace, cores: queue.Queue[int]
) -> list[Trial]:
    core = cores.get()
    try:
        seeds = range(1, options.trials + 1)
        trials = [run_trial(defect, engine, seed, options.limit, core) for seed in seeds]
    finally:
        cores.put(core)
    print(defect, engine, [trial.seconds for trial in trials], file=sys.stderr, flush=True)
    return trials


def describe(trials: list[Trial]) -> str:
    median = statistics.median(trial.seconds for trial in trials)
    found = sum(bool(trial.found_as) for trial in trials)
    time = f"{median:.1f} s" if math.isfinite(median) else "over the limit"
    return f"{time} ({found}/{len(trials)})"


def make_row(defect: str, by_engine: list[list[Trial]]) -> list[str]:
    ways = Counter(trial.found_as for trials in by_engine for trial in trials if trial.found_as)
    note = ways.most_common(1)[0][0] if ways else "Not found"
    return [f"`{defect}`", *map(describe, by_engine), note]


def list_catalogue() -> list[str]:
    with tempfile.TemporaryDirectory() as folder:
        return [mode["id"] for mode in shakedown(Path(folder), "replay", "--list")[1]["modes"]]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("defects", nargs="*", help="without any, the whole catalogue")
    parser.add_argument("--trials", type=int, default=5)
    parser.add_argument("--limit", type=float, default=60, help="seconds for each trial")
    parser.add_argument("--jobs", type=int, help="trials at once, each on a core of its own")
    options = parser.parse_args()
    defects = options.defects or list_catalogue()

    cores: queue.Queue[int] = queue.Queue()
    for core in sorted(os.sched_getaffinity(0))[: options.jobs]:
        cores.put(core)
    with ThreadPoolExecutor(cores.qsize()) as pool:
        running = [
            [pool.submit(run_trials, defect, engine, options, cores) for engine in ENGINES]
            for defect in defects
        ]
    print_section(
        "Rediscovery by the fuzzers",
        f"The median time until `shakedown fuzz run --defect ID --time {options.limit:g}` first "
        "saves a failing input, on one core, with every target running from its seeds alone, and "
        "in brackets the trials that found one. A find counts only if it is no seed, and `fuzz "
        "repro` fails with the defect and passes without it. Targets take turns, so much of a "
        "time is the wait for the one that finds it.",
        ["Defect", "libFuzzer", "AFL++", "Mostly found as"],
        (
            make_row(defect, [future.result() for future in futures])
            for defect, futures in zip(defects, running, strict=True)
        ),
    )


if __name__ == "__main__":
    main()
