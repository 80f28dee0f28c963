"""How long the replay takes, and whether it is right every time, also with every core busy."""

from __future__ import annotations

import argparse
import contextlib
import os
import statistics
import subprocess
import sys
import time
from collections.abc import Iterator

from common import SHAKEDOWN, check_status, print_section

FOUNDING_MODES = 6


@contextlib.contextmanager
def busy_cores(count: int) -> Iterator[None]:
    spinners = [subprocess.Popen(["sh", "-c", "while :; do :; done"]) for _ in range(count)]
    try:
        yield
    finally:
        for spinner in spinners:
            spinner.kill()
            spinner.wait()


def replay(modes: list[str]) -> tuple[bool, float]:
    start = time.monotonic()
    done = subprocess.run([SHAKEDOWN, "replay", *modes], capture_output=True, text=True)
    if done.returncode:
        print(done.stderr, file=sys.stderr)
    check_status(done.args, done.returncode, expected=(0, 1))
    return done.returncode == 0, time.monotonic() - start


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=3, help="for each row")
    runs = parser.parse_args().runs
    listing = subprocess.check_output([SHAKEDOWN, "replay", "--list"], text=True)
    catalogue = [line.split()[0] for line in listing.splitlines()]
    rows, all_right = [], True
    for spinners in (0, len(os.sched_getaffinity(0))):
        for modes in (catalogue[:FOUNDING_MODES], catalogue):
            with busy_cores(spinners):
                right, seconds = zip(*(replay(modes) for _ in range(runs)), strict=True)
            all_right &= all(right)
            median = f"{statistics.median(seconds):.1f} s"
            load = "every core busy" if spinners else "idle"
            rows.append([len(modes), load, f"{sum(right)} of {runs}", median])
    print_section(
        "Replay",
        "`shakedown replay` of the founding modes and of the whole catalogue. A run is right if "
        "every defect is caught\nand every cure is clean. A busy core has a spinning shell on it.",
        ["Modes", "Machine", "Right", "Median time"],
        rows,
    )
    return 0 if all_right else 1


if __name__ == "__main__":
    sys.exit(main())
