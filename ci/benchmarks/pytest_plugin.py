"""What the pytest plug-in adds to a suite of quick tests, beside pytest-memray."""

from __future__ import annotations

import os
import resource
import statistics
import tempfile
import time
from pathlib import Path

from common import PREFIX, ROOT, print_section, run

PYTHON = ROOT / ".venv-field" / "bin" / "python"
FILES, TESTS_EACH, ROUNDS = 20, 50, 3
TEST = """
def test_{0}():
    record = {{"trial": {0}, "times": [i / 7 for i in range(50)]}}
    assert json.loads(json.dumps(record)) == record
"""
PLUGIN = ["-p", "shakedown.plugin"]
WAYS = {
    "pytest": [],
    "With the plug-in, without its options": PLUGIN,
    "`--shakedown`": [*PLUGIN, "--shakedown"],
    "`--shakedown-leaks`": [*PLUGIN, "--shakedown-leaks"],
    "pytest-memray's `--memray`": ["-p", "memray", "--memray"],
}


def cpu_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def measure(folder: Path, options: list[str]) -> tuple[float, float]:
    """Seconds on the clock, and of CPU."""
    environment = {
        **os.environ,
        "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1",
        "PYTHONDONTWRITEBYTECODE": "",
        "PYTHONPYCACHEPREFIX": str(folder / ".bytecode"),
        "PYTHONPATH": str(ROOT / "harness" / "python"),
        "PATH": f"{PREFIX / 'bin'}:{os.environ['PATH']}",
    }
    start, cpu_start = time.monotonic(), cpu_seconds()
    output = run(PYTHON, "-m", "pytest", "-q", *options, cwd=folder, env=environment)
    if f"{FILES * TESTS_EACH} passed" not in output or "shakedown:" in output:
        raise SystemExit(f"no figures: the suite was not run or not watched:\n{output[-2000:]}")
    return time.monotonic() - start, cpu_seconds() - cpu_start


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for file in range(FILES):
            tests = (TEST.format(file * TESTS_EACH + test) for test in range(TESTS_EACH))
            (folder / f"test_{file}.py").write_text("import json\n" + "".join(tests))
        measure(folder, WAYS["`--shakedown`"])  # compiles the tests and the plug-in
        rounds = [[measure(folder, options) for options in WAYS.values()] for _ in range(ROUNDS)]
    medians = [[statistics.median(seconds) for seconds in zip(*runs)] for runs in zip(*rounds)]
    plain = medians[0][0]
    print_section(
        "The pytest plug-in",
        f"{FILES * TESTS_EACH:,} healthy tests that each take microseconds, from start to end; the "
        f"median of {ROUNDS} runs in turn. CPU time includes the watch's.",
        ["", "Seconds", "Added", "CPU seconds"],
        [
            [way, f"{clock:.2f}", f"{clock - plain:+.2f}", f"{cpu:.2f}"]
            for way, (clock, cpu) in zip(WAYS, medians)
        ],
    )


if __name__ == "__main__":
    main()
