"""How soon `shakedown hang` reports, and what watching costs, beside gdb and eu-stack."""

from __future__ import annotations

import itertools
import resource
import statistics
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from common import SHAKEDOWN, daemon, print_section, run

SOURCE = Path(__file__).parent / "programs" / "crowd.c"
FINDINGS = 1
Row = tuple[str, str]


def timed(status: int, *command: object) -> tuple[float, float]:
    """The wall and CPU seconds of a command that must end with that status."""
    before, start = resource.getrusage(resource.RUSAGE_CHILDREN), time.monotonic()
    run(*command, expected=[status], timeout=60)
    wall, after = time.monotonic() - start, resource.getrusage(resource.RUSAGE_CHILDREN)
    return wall, after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def delay(crowd: Path, *shape: object) -> float:
    """From the moment that the hang forms until the job is ended and the report is written."""
    formed = run(SHAKEDOWN, "hang", "--", crowd, *shape, expected=[FINDINGS], timeout=60)
    return time.monotonic() - float(formed)


def time_to_report(crowd: Path) -> Iterator[Row]:
    shapes: dict[str, tuple[object, ...]] = {
        "a deadlock of 64 threads": ("deadlock", 64, 1),
        "a hang of 1,000 piped workers": ("pool", 1000),
        "a hang on 10,000 sockets": ("sockets", 5000),
    }
    for name, shape in shapes.items():
        worst = max(delay(crowd, *shape, after_s) for after_s in (1.0, 1.05, 1.1, 1.15, 1.2))
        yield f"From {name} to the report, worst of 5", f"{worst:.2f} s"


def diagnosis(crowd: Path) -> Iterator[Row]:
    with daemon(crowd, "deadlock", 64, 1, 0) as hung:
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
    wall = {name: statistics.median(each[0] for each in runs[name]) for name in tools}
    cpu = {name: statistics.median(each[1] for each in runs[name]) for name in tools}
    for name in tools:
        figure = f"{wall[name]:.3f} s ({cpu[name]:.3f} s of CPU)"
        yield f"64 hung threads, median of 5: {name}", figure
    yield "shakedown's time over gdb's", f"{wall['shakedown'] / wall['gdb']:.2f}"


def usage(pid: int) -> tuple[float, int, int]:
    """CPU seconds, looks and resident kilobytes. The monitor's thread sleeps once for each look,
    and no other thread of shakedown's wakes as often."""
    clock = (~pid << 3) | 2  # what clock_getcpuclockid gives
    sleeps = [
        int(task.read_text().split("\nvoluntary_ctxt_switches:")[1].split()[0])
        for task in Path(f"/proc/{pid}/task").glob("*/status")
    ]
    pages = int(Path(f"/proc/{pid}/statm").read_text().split()[1])
    return time.clock_gettime(clock), max(sleeps), pages * resource.getpagesize() // 1024


def watching(crowd: Path) -> Iterator[Row]:
    window_s, step_s = 15, 3
    churn = ["sh", "-c", "while :; do sleep 0.3 | cat; done"]
    with (
        daemon(SHAKEDOWN, "hang", "--", crowd, "idle", 64, 60) as idle,
        daemon(SHAKEDOWN, "hang", "--", crowd, "busy", 64, 60) as busy,
        daemon(SHAKEDOWN, "hang", "--", crowd, "idle", 2000, 60) as wide,
        daemon(SHAKEDOWN, "hang", "--", *churn) as churning,
    ):
        watches = {
            "64 blocked threads": idle,
            "64 threads that keep waking": busy,
            "2,000 blocked threads": wide,
            "processes that come and go": churning,
        }
        time.sleep(8)
        samples = []
        for _ in range(window_s // step_s + 1):
            samples.append([usage(watch.pid) for watch in watches.values()])
            time.sleep(step_s)
    for name, series in zip(watches, zip(*samples, strict=True), strict=True):
        share = (series[-1][0] - series[0][0]) / window_s
        # The median leaves out the sleeps of an occasional trace of pollers.
        looks = statistics.median(b[1] - a[1] for a, b in itertools.pairwise(series)) / step_s
        yield f"Watching {name}", f"{share:.2%} of a core, at {looks:.1f} looks a second"
    growth = f"{samples[0][-1][2]} kB, then {samples[-1][-1][2]} kB"
    yield f"Memory {window_s} s apart, while processes come and go", growth


def disturbance(crowd: Path) -> Iterator[Row]:
    def kernel_s(kernel: str, *watcher: object) -> float:
        return float(run(*watcher, crowd, kernel, 64, 1.5))

    for kernel, name in (("multiply", "A matrix product"), ("sum", "A sum kept in memory")):
        pairs = [(kernel_s(kernel), kernel_s(kernel, SHAKEDOWN, "hang", "--")) for _ in range(6)]
        bare, watched = ([pair[side] for pair in pairs] for side in (0, 1))
        shift = statistics.median(watched) / statistics.median(bare) - 1
        noise = statistics.stdev(bare) / statistics.median(bare)
        yield f"{name}: its time when watched, median of 6", f"{shift:+.1%} (noise: {noise:.1%})"


def scaling(crowd: Path) -> Iterator[Row]:
    for noun, counts in (("threads", (125, 500, 2000)), ("processes", (31, 125, 500))):
        for count in counts:
            size = (count, 1) if noun == "threads" else (2, count)
            with daemon(crowd, "deadlock", *size, 0) as hung:
                assert hung.stdout and hung.stdout.readline()
                wall, cpu = timed(FINDINGS, SHAKEDOWN, "hang", "--pid", hung.pid)
            figure = f"{wall:.2f} s, {cpu / count * 1e6:.0f} µs of CPU each"
            yield f"Diagnosing {count} {noun}", figure


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        crowd = Path(folder, "crowd")
        flags = ["-g", "-O1", "-pthread", "-D_GNU_SOURCE"]
        run("cc", *flags, SOURCE, "-o", crowd)
        parts = (time_to_report, diagnosis, watching, disturbance, scaling)
        print_section(
            "Hang detection",
            "`ci/benchmarks/hang.py`. gdb runs `thread apply all bt` and eu-stack prints every "
            "stack with its lines; neither gives a verdict. The watch looks up to five times a "
            "second, and slows down to once a second to stay near 0.7% of a core, so read the "
            "share together with the rate.",
            ("Measure", "Result"),
            (row for part in parts for row in part(crowd)),
        )


if __name__ == "__main__":
    main()
