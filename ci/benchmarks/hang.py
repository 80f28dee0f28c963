"""How soon `shakedown hang` reports, and what watching costs, beside gdb and eu-stack."""

from __future__ import annotations

import contextlib
import os
import resource
import signal
import statistics
import subprocess
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from common import SHAKEDOWN, print_section

SOURCE = Path(__file__).parent / "programs" / "crowd.c"
QUIET = subprocess.DEVNULL
Row = tuple[str, str, str]


def words(*command: object) -> list[str]:
    return [str(word) for word in command]


@contextlib.contextmanager
def started(*command: object) -> Iterator[subprocess.Popen[str]]:
    process = subprocess.Popen(
        words(*command), stdout=subprocess.PIPE, stderr=QUIET, text=True, start_new_session=True
    )
    try:
        yield process
    finally:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()


def timed(status: int, *command: object) -> tuple[float, float]:
    """The wall and CPU seconds of a command that must end with that status."""
    before, start = resource.getrusage(resource.RUSAGE_CHILDREN), time.monotonic()
    done = subprocess.run(words(*command), stdout=QUIET, stderr=QUIET, timeout=60)
    wall, after = time.monotonic() - start, resource.getrusage(resource.RUSAGE_CHILDREN)
    assert done.returncode == status, (command, done.returncode)
    return wall, after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def time_to_report(crowd: Path) -> Iterator[Row]:
    delays = []
    for after_s in (1.0, 1.05, 1.1, 1.15, 1.2):
        with started(SHAKEDOWN, "hang", "--", crowd, "deadlock", 64, 1, after_s) as watch:
            formed = float(watch.communicate(timeout=60)[0])
            delays.append(time.monotonic() - formed)
            assert watch.returncode == 1
    yield "From a deadlock of 64 threads to the report, worst of 5", f"{max(delays):.2f} s", "1 s"


def diagnosis(crowd: Path) -> Iterator[Row]:
    with started(crowd, "deadlock", 64, 1, 0) as hung:
        assert hung.stdout and hung.stdout.readline()
        tools: dict[str, tuple[object, ...]] = {
            "shakedown": (SHAKEDOWN, "hang", "--pid", hung.pid),
            "gdb": ("gdb", "-nx", "-batch", "-p", hung.pid, "-ex", "thread apply all bt"),
            "eu-stack": ("eu-stack", "--source", "--inlines", "--pid", hung.pid),
        }
        runs = {
            name: [timed(int(name == "shakedown"), *tool) for _ in range(5)]
            for name, tool in tools.items()
        }
    wall = {name: statistics.median(run[0] for run in runs[name]) for name in tools}
    cpu = {name: statistics.median(run[1] for run in runs[name]) for name in tools}
    for name in tools:
        figure = f"{wall[name]:.3f} s ({cpu[name]:.3f} s of CPU)"
        yield f"64 hung threads, median of 5: {name}", figure, ""
    yield "shakedown's time over gdb's", f"{wall['shakedown'] / wall['gdb']:.2f}", "0.5"


def usage(pid: int) -> tuple[float, int]:
    """CPU seconds, with those of its ended threads, and resident kilobytes."""
    clock = (~pid << 3) | 2  # what clock_getcpuclockid gives
    pages = int(Path(f"/proc/{pid}/statm").read_text().split()[1])
    return time.clock_gettime(clock), pages * resource.getpagesize() // 1024


def watching(crowd: Path) -> Iterator[Row]:
    churn = ["sh", "-c", "while :; do sleep 0.3 | cat; done"]
    with (
        started(SHAKEDOWN, "hang", "--", crowd, "idle", 64, 60) as idle,
        started(SHAKEDOWN, "hang", "--", crowd, "busy", 64, 60) as busy,
        started(SHAKEDOWN, "hang", "--", *churn) as churning,
    ):
        time.sleep(8)
        before = [usage(watch.pid) for watch in (idle, busy, churning)]
        time.sleep(15)
        after = [usage(watch.pid) for watch in (idle, busy, churning)]
    for index, threads in enumerate(("64 blocked threads", "64 threads that keep waking")):
        share = (after[index][0] - before[index][0]) / 15
        yield f"Watching {threads}", f"{share:.2%} of a core", "1%"
    growth = f"{before[2][1]} kB, then {after[2][1]} kB"
    yield "Memory 15 s apart, while processes come and go", growth, "flat"


def disturbance(crowd: Path) -> Iterator[Row]:
    def kernel_s(kernel: str, *watcher: object) -> float:
        command = words(*watcher, crowd, kernel, 64, 1.5)
        return float(subprocess.run(command, capture_output=True, check=True).stdout)

    for kernel, name in (("multiply", "A matrix product"), ("sum", "A sum kept in memory")):
        pairs = [(kernel_s(kernel), kernel_s(kernel, SHAKEDOWN, "hang", "--")) for _ in range(6)]
        bare, watched = ([pair[side] for pair in pairs] for side in (0, 1))
        shift = statistics.median(watched) / statistics.median(bare) - 1
        noise = statistics.stdev(bare) / statistics.median(bare)
        yield f"{name}: its time when watched, median of 6", f"{shift:+.1%}", f"noise: {noise:.1%}"


def scaling(crowd: Path) -> Iterator[Row]:
    for noun, counts in (("threads", (125, 500, 2000)), ("processes", (31, 125, 500))):
        for count in counts:
            size = (count, 1) if noun == "threads" else (2, count)
            with started(crowd, "deadlock", *size, 0) as hung:
                assert hung.stdout and hung.stdout.readline()
                wall, cpu = timed(1, SHAKEDOWN, "hang", "--pid", hung.pid)
            figure = f"{wall:.2f} s, {cpu / count * 1e6:.0f} µs of CPU each"
            yield f"Diagnosing {count} {noun}", figure, "linear"


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        crowd = Path(folder, "crowd")
        flags = ["-g", "-O1", "-pthread", "-D_GNU_SOURCE"]
        subprocess.run(words("cc", *flags, SOURCE, "-o", crowd), check=True)
        parts = (time_to_report, diagnosis, watching, disturbance, scaling)
        print_section(
            "Hang detection",
            "`ci/benchmarks/hang.py`. gdb runs `thread apply all bt` and eu-stack prints every "
            "stack with its lines; neither gives a verdict.",
            ("Measure", "Result", "Target"),
            (row for part in parts for row in part(crowd)),
        )


if __name__ == "__main__":
    main()
