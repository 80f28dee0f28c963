"""How fast the fuzz targets run, and what a campaign costs over a bare engine."""

from __future__ import annotations

import json
import os
import re
import shutil
import subprocess
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from common import SHAKEDOWN, print_section
from fuzzing.engines import AFL_SETTINGS, MEMORY, SANITIZERS

TARGET_SECONDS = 2
CAMPAIGN_SECONDS = 10
COMPARED_TARGET = "rpc_packets"
EMPTY_TARGET = "int LLVMFuzzerTestOneInput(const char *data, long size) { return 0; }"
CORES = sorted(os.sched_getaffinity(0))

Target = dict[str, Any]


def run_on(core: int, *command: object, **env: str) -> str:
    words = ["taskset", "--cpu-list", str(core), *map(str, command)]
    done = subprocess.run(
        words, env=os.environ | env, capture_output=True, errors="replace", check=True
    )
    return done.stderr


def shakedown_fuzz(core: int, *words: object) -> Any:
    with tempfile.NamedTemporaryFile() as report:
        run_on(core, SHAKEDOWN, "fuzz", *words, "--json", report.name)
        return json.loads(Path(report.name).read_text())


def number_after(label: str, text: str) -> int:
    return int(re.findall(label + r"\s*:\s*(\d+)", text)[-1])


def bare_rate(core: int, target: Target, engine: str, seconds: int) -> float:
    """Runs a second, start-up included, from the inputs and with the options of a campaign."""
    with tempfile.TemporaryDirectory() as name:
        corpus, program = Path(name, "corpus"), target["programs"][engine]
        corpus.mkdir()
        for number, file in enumerate(Path(target["corpora"]).glob("*/*")):
            shutil.copy(file, corpus / str(number))
        dictionaries = list(Path(target["corpora"]).glob("dictionary"))
        size = target["input_bytes_max"]
        start = time.monotonic()
        if engine == "libfuzzer":
            # It stops in the second after its limit.
            options = [f"-max_total_time={seconds - 1}", f"-max_len={size}", "-len_control=0"]
            options += ["-print_final_stats=1", "-print_funcs=0", f"-artifact_prefix={name}/"]
            options += MEMORY
            options += ["-entropic=0"] if target.get("style") == "sequence" else []
            options += [f"-dict={path}" for path in dictionaries]
            runs = number_after("units", run_on(core, program, *options, corpus, **SANITIZERS))
        else:
            options = [f"-i{corpus}", f"-o{name}/out", f"-V{seconds}", f"-G{size}", "-t5000", "-c0"]
            options += [f"-x{path}" for path in dictionaries]
            env = SANITIZERS | AFL_SETTINGS
            run_on(core, "afl-fuzz", *options, "--", program, **env)
            runs = number_after("execs_done", Path(name, "out/default/fuzzer_stats").read_text())
        return runs / (time.monotonic() - start)


def campaign_rate(core: int, target: Target, engine: str) -> float:
    with tempfile.TemporaryDirectory() as name:
        words = [target["name"], "--engine", engine, "--dir", name, "--time", CAMPAIGN_SECONDS]
        start = time.monotonic()
        runs: int = shakedown_fuzz(core, "run", *words)["runs"]
        return runs / (time.monotonic() - start)


def empty_rate() -> float:
    with tempfile.TemporaryDirectory() as name:
        program = Path(name, "empty")
        command = ["clang-14", "-O1", "-fsanitize=fuzzer,address,undefined", "-xc", "-"]
        subprocess.run([*command, "-o", str(program)], input=EMPTY_TARGET, text=True, check=True)
        empty = {"programs": {"libfuzzer": program}, "corpora": name, "input_bytes_max": 4096}
        return bare_rate(CORES[0], empty, "libfuzzer", TARGET_SECONDS)


def print_targets(targets: list[Target]) -> None:
    empty = empty_rate()
    rows = [["(empty)", "", f"{empty:,.0f}", "100%"]]
    for target in targets:
        if target["style"] == "sequence" or target["name"] == COMPARED_TARGET:
            rate = bare_rate(CORES[0], target, "libfuzzer", TARGET_SECONDS)
            rows.append([f"`{target['name']}`", target["summary"], f"{rate:,.0f}"])
            rows[-1].append(f"{rate / empty:.1%}")
    print_section(
        "Speed of the fuzz targets",
        f"libFuzzer with ASan and UBSan on one core, for {TARGET_SECONDS} s from the committed "
        "corpus, start-up included: the packet codec and every sequence target.",
        ["Target", "Covers", "Runs a second", "Of the empty target"],
        rows,
    )


def compare(target: Target, engine: str) -> list[str]:
    bare = campaign = 0.0
    for first, second in ((CORES[0], CORES[-1]), (CORES[-1], CORES[0])):
        with ThreadPoolExecutor(min(2, len(CORES))) as pool:
            alone = pool.submit(bare_rate, first, target, engine, CAMPAIGN_SECONDS)
            managed = pool.submit(campaign_rate, second, target, engine)
        bare += alone.result() / 2
        campaign += managed.result() / 2
    return [engine, f"{bare:,.0f}", f"{campaign:,.0f}", f"{campaign / bare:.0%}"]


def main() -> None:
    targets = shakedown_fuzz(CORES[0], "list")["targets"]
    print_targets(targets)
    compared = next(target for target in targets if target["name"] == COMPARED_TARGET)
    print_section(
        "Cost of a campaign",
        f"Runs a second of `{COMPARED_TARGET}` over the whole command. `shakedown fuzz run` and "
        f"the bare engine run side by side for {CAMPAIGN_SECONDS} s with the same options, each on "
        "a core of its own, and then again with the cores swapped.",
        ["Engine", "Bare", "In a campaign", "Share"],
        (compare(compared, engine) for engine in ("libfuzzer", "afl")),
    )


if __name__ == "__main__":
    main()
