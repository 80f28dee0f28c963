"""What shakedown leak costs, beside the other leak checkers, and how that scales."""

from __future__ import annotations

import json
import os
import shutil
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path

from common import MRT, ROOT, SHAKEDOWN, print_section

CHURN = ROOT / "corpora" / "leak" / "churn.c"
MARK = "trial_done(trial);"
# Memcheck would take a minute over all of it.
SHORT_TRIALS = 6
# Large enough that the kernels take most of the time, and each call outlasts --min-repeat.
MEASURE_OPTIONS = ["--size", "896", "--trials", "6", "--repeat", "7"]


@dataclass
class Cost:
    cpu_s: float
    peak_mib: float


def run(*argv: object) -> Cost:
    """The CPU time of the whole tree, and the peak memory of its largest process."""
    quiet = subprocess.DEVNULL
    process = subprocess.Popen([str(word) for word in argv], stdout=quiet, stderr=quiet)
    _, _, usage = os.wait4(process.pid, 0)
    process.returncode = 0
    return Cost(usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024)


def watched(*argv: object, mark: str | None = "^trial") -> list[object]:
    marking = ["--mark", mark] if mark else []
    return [SHAKEDOWN, "leak", "--json", "report.json", *marking, "--", *argv]


def least(commands: list[list[object]], rounds: int) -> list[float]:
    """Taken in turns, so that a change in the machine's speed touches all alike."""
    times = [[run(*command).cpu_s for command in commands] for _ in range(rounds)]
    return [min(column) for column in zip(*times, strict=True)]


def found() -> str:
    report = json.loads(Path("report.json").read_text())
    rates = [
        f"{f['growth']['per_trial']} {f['growth']['unit']} a trial" for f in report["findings"]
    ]
    return ", ".join(rates) or str(report["verdict"])


def build(name: str, source: str, *flags: str) -> Path:
    program = Path(name).resolve()
    command = ["gcc", "-g", "-O1", "-pthread", "-xc", "-", "-o", str(program), *flags]
    subprocess.run(command, input=source, text=True, check=True)
    return program


def overhead() -> None:
    source = CHURN.read_text()
    churn = build("churn", source)
    leaking = build("leaking", source.replace(MARK, f"{{ make_node(48); {MARK} }}"))
    checked = build("lsan", source, "-fsanitize=leak")
    short = build("short", source.replace("TRIALS 60", f"TRIALS {SHORT_TRIALS}"))
    rows: list[list[object]] = []
    native, lsan, ours = least([[churn], [checked], watched(churn)], 3)
    rows.append(["`shakedown leak`", f"{ours / native:.2f}x", found()])
    ours = least([watched(leaking)], 2)[0]
    rows.append(["`shakedown leak`, 48 bytes a trial added", f"{ours / native:.2f}x", found()])
    rows.append(["LeakSanitizer (rebuilt)", f"{lsan / native:.2f}x", ""])
    short_native = least([[short]], 3)[0]
    for name, program in (("heaptrack", "heaptrack"), ("Valgrind Memcheck", "valgrind")):
        ratio = f"{run(program, short).cpu_s / short_native:.0f}x" if shutil.which(program) else "-"
        rows.append([name, ratio, ""])
    measure: list[object] = [MRT, "measure", *MEASURE_OPTIONS]
    native, ours = least([measure, watched(*measure, mark=None)], 5)
    rows.append(["`shakedown leak` on `mrt measure`", f"{ours / native:.3f}x", ""])
    print_section(
        "The cost of `shakedown leak`",
        "CPU time of the whole tree, the tool included, against the bare program: the least of "
        "two to five runs. All but the last row are `corpora/leak/churn.c`, where two threads "
        f"do nothing but allocate and free; heaptrack and Memcheck ran {SHORT_TRIALS} of its 60 "
        "trials, once.",
        ["Checker", "CPU time", "Found"],
        rows,
    )


def scaling() -> None:
    program = build("scaled", (Path(__file__).parent / "programs" / "scaled.c").read_text())
    sizes = {
        "trials": [(100_000, 1000, 2), (1_000_000, 1000, 2)],
        "live blocks": [(60, 1_000_000, 0), (60, 10_000_000, 0)],
        "workers": [(60, 1000, 20), (60, 1000, 200)],
    }
    rows: list[list[object]] = []
    for index, (name, pair) in enumerate(sizes.items()):
        for size in pair:
            bare, ours = run(program, *size), run(*watched(program, *size))
            cpu = [f"{bare.cpu_s:.2f} s", f"{ours.cpu_s:.2f} s"]
            memory = [f"{bare.peak_mib:.0f} MiB", f"{ours.peak_mib:.0f} MiB"]
            rows.append([f"{size[index]:,} {name}", *cpu, *memory, found()])
    print_section(
        "How `shakedown leak` scales",
        "`ci/benchmarks/programs/scaled.c` loses 48 bytes a trial. Memory is the peak of the "
        "largest process, be that the program or shakedown.",
        ["Size", "CPU, bare", "CPU, watched", "Memory, bare", "Memory, watched", "Found"],
        rows,
    )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        overhead()
        scaling()
