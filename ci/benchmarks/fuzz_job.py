"""What an attempt of `fuzz job` costs beside the bare command, and whether a campaign grows."""

from __future__ import annotations

import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from common import ROOT, SHAKEDOWN, check_status, print_section, run, words

JOBS = ROOT / "corpora" / "job"
ATTEMPTS, LONG_RUN = 40, 10_000


def seconds_of(*command: object) -> float:
    start = time.monotonic()
    run(*command)
    return time.monotonic() - start


def cost_row(name: str, job: list[object], folder: Path) -> list[str]:
    """`io` has no delays and no follow-up run. One attempt is taken off, with the learning runs."""
    bare = sum(seconds_of(*job) for _ in range(ATTEMPTS)) / ATTEMPTS
    fuzz = [SHAKEDOWN, "fuzz", "job", "--only", "io", "--dir", folder]
    one, many = (seconds_of(*fuzz, "--runs", runs, "--", *job) for runs in (1, ATTEMPTS + 1))
    attempt = (many - one) / ATTEMPTS
    return [name, f"{bare * 1000:.1f} ms", f"{attempt * 1000:.1f} ms", f"{attempt / bare:.2f}x"]


def growth_rows(job: list[object], folder: Path) -> list[list[object]]:
    """The campaign's own memory and disk, each time that it passes a mark."""
    scratch = folder.with_name("scratch")
    scratch.mkdir()
    fuzz = [SHAKEDOWN, "fuzz", "job", "--only", "io,kill,fail", "--dir", folder, "--time", "1h"]
    command = words("env", f"TMPDIR={scratch}", *fuzz, "--", *job)
    points, marks = folder / "shards/1/points.json", [LONG_RUN // 10, LONG_RUN // 2, LONG_RUN]
    rows: list[list[object]] = []
    with subprocess.Popen(command, stderr=subprocess.DEVNULL) as campaign:
        while marks and campaign.poll() is None:
            time.sleep(0.5)
            done = (
                sum(json.loads(points.read_text())["attempts"].values()) if points.exists() else 0
            )
            if done >= marks[0]:
                marks.pop(0)
                own = Path(f"/proc/{campaign.pid}")
                resident = (own / "status").read_text().split("RssAnon:")[1].split()[0]
                disk = run("du", "-skc", folder, scratch, expected=(0, 1)).split()[-2]
                rows.append([done, f"{resident} kB", f"{disk} kB"])
        campaign.terminate()
    check_status(command, campaign.returncode, expected=() if marks else (3,))
    return rows


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        small = folder / "small"
        run("cc", "-O1", JOBS / "faults/one_read.c", "-o", small)
        executor: list[object] = [sys.executable, JOBS / "field/executor_results.py"]
        print_section(
            "The cost of an attempt",
            f"The mean of {ATTEMPTS} attempts of `fuzz job --only io`, which has no delays and no "
            "follow-up run, beside as many bare runs. The smallest program shows the fixed cost.",
            ["Command", "Bare", "An attempt", "Ratio"],
            [
                cost_row("`executor_results.py`", executor, folder / "executor"),
                cost_row("`one_read.c`", [small, "fixed"], folder / "one_read"),
            ],
        )
        run("cc", "-O1", JOBS / "faults/kept_write_end.c", "-o", small)
        print_section(
            "A long campaign of faults",
            "`fuzz job` on a healthy C program with one worker: the campaign's own memory, and its "
            "folder together with its temporary files.",
            ["Attempts", "Memory", "Disk"],
            growth_rows([small, "fixed"], folder / "long"),
        )


if __name__ == "__main__":
    main()
