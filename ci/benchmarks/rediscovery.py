"""How many executions each engine needs to find a defect of the catalogue, beside blind bytes."""

from __future__ import annotations

import argparse
import math
import re
import statistics
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from common import PREFIX, ROOT, print_section
from fuzzing.engines import JOBS, Outcome, Target, afl, build_blind, libfuzzer, passes

PROGRAMS = PREFIX / "libexec" / "shakedown" / "fuzz"
METHODS = ("libFuzzer", "AFL++", "Blind bytes")
TIMEOUT_S = 1
TARGET_OF = {
    "unreleased-args": "tuning",
    "fork-thread-pool": "thread_pool_fork",
    "worker-growth": "tuning",
    "stale-stream": "modules",
    "signature-double-release": "objects",
    "signature-dangling-closure": "objects",
    "server-dead-after-crash": "rpc_farm",
    "inherited-pipe-hides-death": "pool_processes",
    "finalizer-self-deadlock": "pool_lifetimes",
    "tracker-lost-lease": "rpc_farm",
    "zero-time-spin": "streams",
    "watchdog-starved": "tuning",
    "orphaned-compiler": "tuning",
    "timed-out-run-overlaps": "tuning",
    "sticky-device-error": "tuning",
    "module-table-leak": "modules",
    "failed-candidate-pins-buffers": "streams",
    "short-send-repeats-bytes": "rpc_farm",
    "pool-reset-frees-queues": "thread_pool",
}


def search(defect: str, method: str, seed: int, limit: int, blind: dict[str, str]) -> Outcome:
    engine = "afl" if method == "AFL++" else "libfuzzer"
    target = Target.describe(PROGRAMS / engine / TARGET_OF[defect])
    [seeds], env = target.corpora("seeds"), {"MRT_DEFECT": defect}
    if method == "AFL++":
        return afl(target, seeds, env, f"-s{seed}", f"-E{limit}", f"-t{TIMEOUT_S * 1000}")
    options = [f"-seed={seed}", f"-runs={limit}", f"-timeout={TIMEOUT_S}"]
    if method == "libFuzzer":
        return libfuzzer(target, [seeds], env, *options)
    return libfuzzer(target, [], env | blind, *options)


def count_executions(
    defect: str, method: str, seed: int, limit: int, blind: dict[str, str]
) -> float:
    outcome = search(defect, method, seed, limit, blind)
    if outcome.find is None:
        if outcome.status != 0:
            sys.exit(f"{outcome.output[-4000:]}\nno figures: {method} failed on {defect}")
        return math.inf
    target = Target.describe(PROGRAMS / "libfuzzer" / TARGET_OF[defect])
    if not passes(target, outcome.find, {}):
        sys.exit(f"no figures: {target.program.name} fails with no defect on {outcome.find.hex()}")
    return outcome.executions


def describe(counts: list[float], limit: int) -> str:
    median, missed = statistics.median_low(counts), counts.count(math.inf)
    text = f"{median:,.0f}" if math.isfinite(median) else f"over {limit:,}"
    return text + (f" ({missed} of {len(counts)} missed)" if missed else "")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("defects", nargs="*", help="without any, the whole catalogue")
    parser.add_argument("--trials", type=int, default=5)
    parser.add_argument("--limit", type=int, default=20000, help="executions for each trial")
    options = parser.parse_args()
    catalogue = (ROOT / "harness" / "runtime" / "defect.h").read_text()
    defects = options.defects or re.findall(r'X\(\w+, "([a-z-]+)"\)', catalogue)
    if unknown := set(defects) - set(TARGET_OF):
        sys.exit(f"no figures: TARGET_OF has no target for {', '.join(unknown)}")

    with tempfile.TemporaryDirectory() as folder, ThreadPoolExecutor(JOBS) as pool:
        blind = build_blind(Path(folder))
        trials = {
            (defect, method): [
                pool.submit(count_executions, defect, method, seed, options.limit, blind)
                for seed in range(1, options.trials + 1)
            ]
            for defect in defects
            for method in METHODS
        }
    counts = {key: [trial.result() for trial in each] for key, each in trials.items()}
    rows = [
        [f"`{defect}`", f"`{TARGET_OF[defect]}`"]
        + [describe(counts[defect, method], options.limit) for method in METHODS]
        for defect in defects
    ]
    medians = [[statistics.median_low(counts[d, method]) for d in defects] for method in METHODS]
    print_section(
        "Rediscovery by the fuzzers",
        f"Executions until the first input that fails with the defect and passes without it: the "
        f"median of {options.trials} trials, on the target that was written for that defect. The "
        "engines start from the seeds alone, and their counts include the seeds and any reruns. "
        "Blind bytes are random inputs of random length. Where they do as well as an engine, the "
        "find is owed to the target and its oracles, and not to a search.",
        ["Defect", "Target", *METHODS],
        [["**The median defect**", "", *(describe(m, options.limit) for m in medians)], *rows],
    )


if __name__ == "__main__":
    main()
