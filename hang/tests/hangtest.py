"""What the tests of `shakedown hang` share: building cases, and looking at processes."""

import contextlib
import csv
import os
import subprocess
import sys
from pathlib import Path

from sdtest import ROOT, functions

CORPUS = ROOT / "corpora" / "hang"
PROGRAMS = Path(__file__).parent / "programs"
# Only a suspicion needs the timeout; for the rest it is a way out of a failing test.
TIMEOUT_S = 90
with (CORPUS / "cases.tsv").open() as table:
    CASES = {
        row["file"]: row for row in csv.DictReader(table, delimiter="\t", quoting=csv.QUOTE_NONE)
    }


def build(name, folder, *flags):
    """The command that runs a case of the corpus or one of the tests' own programs."""
    source = CORPUS / name if name in CASES else PROGRAMS / name
    if source.suffix == ".py":
        return [sys.executable, str(source)]
    if name in CASES and CASES[name]["cflags"] != "-":
        flags = (*CASES[name]["cflags"].split(), *flags)
    own = [] if name in CASES else ["-D_GNU_SOURCE"]
    program = Path(folder, source.stem)
    command = ["cc", "-g", "-O1", "-pthread", *own, source, "-o", program, *flags]
    # A case may be built during another's test, which must not take the compiler for its own.
    subprocess.run(command, check=True, env={"PATH": os.environ["PATH"]})
    return [str(program)]


def check(outcome, case):
    """Gives the one error that the case's row asks for, or None for a healthy case."""
    if case["expect"] == "clean":
        assert (outcome.status, outcome.report["verdict"], outcome.errors) == (0, "clean", [])
        return None
    assert outcome.status == 1
    [finding] = outcome.errors
    assert finding["kind"] in case["expect"].split("|")
    assert finding["certainty"] == case["certainty"]
    assert set(case["mentions"].split(",")) - {"-"} <= functions(finding)
    assert finding["certainty"] == "suspected" or outcome.report["seconds"] < TIMEOUT_S
    assert bool(finding["advice"]) <= finding.get("cause", {}).get("seen", False)
    return finding


def python(code):
    return [sys.executable, "-c", code]


def status_of(pid, field):
    """A field of /proc/PID/status, or None if the process is gone."""
    with contextlib.suppress(OSError):
        for line in Path(f"/proc/{pid}/status").read_text().splitlines():
            if line.startswith(field + ":"):
                return line.split()[1]
    return None


def text_of(outcome):
    """The report as it was printed, without its line breaks."""
    return " ".join(outcome.stderr.split())
