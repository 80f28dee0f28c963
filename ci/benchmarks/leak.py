"""What shakedown leak costs, beside the other leak checkers, and how that scales."""

from __future__ import annotations

import json
import os
import shutil
import subprocess
import tempfile
import time
from collections.abc import Container
from dataclasses import dataclass
from pathlib import Path

from common import MRT, ROOT, SHAKEDOWN, check_status, print_section, words

PROGRAMS = Path(__file__).resolve().parent / "programs"
PYTHON = ROOT / ".venv-field" / "bin" / "python"
CHURN = ROOT / "corpora" / "leak" / "churn.c"
MARK = "trial_done(trial);"
# Memcheck would take a minute over all of it.
SHORT_TRIALS = 6
SEARCH_TRIALS = 24
# Large enough that the kernels take most of the time, and each call outlasts --min-repeat.
MEASURE_OPTIONS = ["--size", "896", "--trials", "6", "--repeat", "7"]


@dataclass
class Command:
    argv: list[object]
    statuses: Container[int] = (0,)


@dataclass
class Cost:
    cpu_s: float  # of the whole tree
    wall_s: float


def bare(*argv: object) -> Command:
    return Command(list(argv))


def watched(
    *argv: object, tool: str = "leak", mark: str | None = "^trial", statuses: Container[int] = (0,)
) -> Command:
    marking = ["--mark", mark] if mark else []
    return Command([SHAKEDOWN, tool, "--json", "report.json", *marking, "--", *argv], statuses)


def cost(command: Command) -> Cost:
    quiet = subprocess.DEVNULL
    start = time.monotonic()
    with subprocess.Popen(words(*command.argv), stdout=quiet, stderr=quiet) as process:
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(status)
    check_status(command.argv, process.returncode, command.statuses)
    return Cost(usage.ru_utime + usage.ru_stime, time.monotonic() - start)


def least(commands: list[Command], rounds: int) -> list[Cost]:
    """Taken in turns, so that a change in the machine's speed touches all alike."""
    costs = [[cost(command) for command in commands] for _ in range(rounds)]
    return [
        Cost(min(each.cpu_s for each in column), min(each.wall_s for each in column))
        for column in zip(*costs, strict=True)
    ]


def ratio(one: Cost, native: Cost, digits: int = 2) -> str:
    return f"{one.cpu_s / native.cpu_s:.{digits}f}x"


def found() -> str:
    report = json.loads(Path("report.json").read_text())
    growths = [finding["growth"] for finding in report["findings"] if finding["level"] == "error"]
    rates = [f"{growth['per_trial']} {growth['unit']} a trial" for growth in growths]
    return ", ".join(rates) or str(report["verdict"])


def build(name: str, source: str, *flags: str) -> Path:
    program = Path(name).resolve()
    command = ["gcc", "-g", "-O1", "-pthread", "-xc", "-", "-o", str(program), *flags]
    subprocess.run(command, input=source, text=True, check=True)
    return program


def native_code() -> None:
    source = CHURN.read_text()
    churn = build("churn", source)
    leaking = build("leaking", source.replace(MARK, f"{{ make_node(48); {MARK} }}"))
    checked = build("lsan", source, "-fsanitize=leak")
    short = build("short", source.replace("TRIALS 60", f"TRIALS {SHORT_TRIALS}"))
    commands = [bare(churn), bare(checked), watched(churn), watched(churn, tool="run")]
    native, lsan, leak, run, planted = least([*commands, watched(leaking, statuses=(1,))], 3)
    rows = [
        ["`shakedown leak`", ratio(leak, native), "clean"],
        ["`shakedown run`", ratio(run, native), "clean"],
        ["`shakedown leak`, 48 bytes a trial added", ratio(planted, native), found()],
        ["LeakSanitizer (rebuilt)", ratio(lsan, native), ""],
    ]
    (short_native,) = least([bare(short)], 3)
    for name, program in (("heaptrack", "heaptrack"), ("Valgrind Memcheck", "valgrind")):
        there = shutil.which(program)
        rows.append(
            [name, ratio(cost(bare(program, short)), short_native, 0) if there else "-", ""]
        )
    measure: list[object] = [MRT, "measure", *MEASURE_OPTIONS]
    # Its few large trials may look like anything, and only the cost is wanted.
    native, leak = least([bare(*measure), watched(*measure, mark=None, statuses=(0, 1, 3))], 3)
    rows.append(["`shakedown leak` on `mrt measure`", ratio(leak, native, 3), ""])
    print_section(
        "The cost of `shakedown leak`",
        "CPU time of the whole tree, the tool included, against the bare program: the least of "
        "three runs. All but the last row are `corpora/leak/churn.c`, where two threads "
        f"do nothing but allocate and free; heaptrack and Memcheck ran {SHORT_TRIALS} of its 60 "
        "trials, once.",
        ["Checker", "CPU time", "Found"],
        rows,
    )


def python_code() -> None:
    search: list[object] = [PROGRAMS / "search.py", SEARCH_TRIALS]
    memray = ["-m", "memray", "run", "--quiet", "--force", "--output", "memray.bin"]
    checkers = {
        "`shakedown leak`": watched(PYTHON, *search),
        "`shakedown run`": watched(PYTHON, *search, tool="run"),
        "memray, with Python's allocators": bare(
            PYTHON, *memray, "--trace-python-allocators", *search
        ),
    }
    native, *costs = least([bare(PYTHON, *search), *checkers.values()], 3)
    names = [*checkers, "tracemalloc, 8 frames"]
    costs.append(cost(bare(PYTHON, "-X", "tracemalloc=8", *search)))
    print_section(
        "The cost of `shakedown leak` in Python",
        "`ci/benchmarks/programs/search.py` does little but make and drop small objects, and each "
        "checker counts them all with their Python stacks. CPU time of the whole tree against the "
        "bare program: the least of three runs, or one for tracemalloc. memray only writes its "
        "log: the time to read it is left out.",
        ["Checker", "CPU time"],
        [[name, ratio(each, native)] for name, each in zip(names, costs, strict=True)],
    )


def real_tuner() -> None:
    tuner = [PYTHON, PROGRAMS / "tuner.py"]
    tools = ["leak", "run"]
    # It keeps each variant's result, which is growth to `leak`.
    commands = [watched(*tuner, tool=tool, mark="^FACTOR", statuses=(0, 1)) for tool in tools]
    native, *costs = least([bare(*tuner), *commands], 2)
    print_section(
        "The cost on a real tuner",
        "Kernel Tuner imports PyTorch, and then compiles and measures 64 variants of a C function "
        f"(`ci/benchmarks/programs/tuner.py`). Against the bare job's {native.wall_s:.1f} s: the "
        "least of two runs, with the verdict and the report included.",
        ["Command", "From start to end", "CPU time"],
        [
            [f"`shakedown {tool}`", f"{each.wall_s / native.wall_s:.2f}x", ratio(each, native)]
            for tool, each in zip(tools, costs, strict=True)
        ],
    )


def mebibytes(file: str) -> str:
    return f"{int(Path(file).read_text()) / 1024:.0f} MiB"


def scaling() -> None:
    program = build("scaled", (PROGRAMS / "scaled.c").read_text())
    peak = build("peak", (PROGRAMS / "peak.c").read_text())
    sizes = {
        "trials": [(100_000, 1000, 2), (1_000_000, 1000, 2)],
        "live blocks": [(60, 1_000_000, 0), (60, 10_000_000, 0)],
        "workers": [(60, 1000, 20), (60, 1000, 200)],
    }
    rows: list[list[object]] = []
    for index, (name, pair) in enumerate(sizes.items()):
        for size in pair:
            alone = cost(bare(peak, "alone", program, *size))
            job = watched(peak, "job", program, *size)
            ours = cost(Command([peak, "all", *job.argv], (1,)))
            cpu = [f"{alone.cpu_s:.2f} s", f"{ours.cpu_s:.2f} s"]
            memory = [mebibytes(file) for file in ("alone", "job", "all")]
            rows.append([f"{size[index]:,} {name}", *cpu, *memory, found()])
    print_section(
        "How `shakedown leak` scales",
        "`ci/benchmarks/programs/scaled.c` loses 48 bytes a trial. Memory is the peak of the job's "
        "largest process, and in the last of its columns, of shakedown if that is larger.",
        [
            "Size",
            "CPU, bare",
            "CPU, watched",
            "Memory, bare",
            "Memory, watched",
            "With shakedown",
            "Found",
        ],
        rows,
    )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        native_code()
        python_code()
        real_tuner()
        scaling()
