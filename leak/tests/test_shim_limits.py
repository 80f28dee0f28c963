"""A job that lives at one of its limits runs under the shim as it does alone."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
from sdtest import SHAKEDOWN, Outcome

LIMITED = Path(__file__).parent / "programs" / "limited.c"
LEAK = ("leak", "--mark", "^trial")
GIB = "ulimit -s 8192; ulimit -v 1048576"
# Root may lock any amount.
UNPRIVILEGED = "setpriv --bounding-set=-ipc_lock --inh-caps=-ipc_lock" * (os.geteuid() == 0)


@pytest.fixture
def compare(shakedown, built, tmp_path):
    """Runs a case alone and watched, after a shell command that sets the job's limits."""

    def run(case, limits=":", prefix=""):
        (program,) = built(LIMITED, "-Wl,-z,now")
        command = ("sh", "-c", f"{limits}; exec {prefix} {program} {case}")
        alone = subprocess.run(command, capture_output=True, text=True, check=True, cwd=tmp_path)
        outcome = shakedown(*LEAK, "--", *command)
        assert (outcome.stdout, outcome.report.get("failure")) == (alone.stdout, None)
        return outcome

    return run


def under(limits, tmp_path, *command):
    """Runs shakedown itself under the limits, as a batch system would."""
    report = tmp_path / "report.json"
    words = ["sh", "-c", f'{limits}; exec "$@"', "-", SHAKEDOWN, *LEAK, "--json", report, "--"]
    done = subprocess.run([*words, *command], capture_output=True, text=True)
    print(done.stderr)
    return Outcome(done.returncode, done.stdout, done.stderr, json.loads(report.read_text()))


def assert_steps_aside(outcome, reason):
    assert outcome.status == 3
    assert any(reason in text and "limited" in text for text in outcome.report["unseen"])


@pytest.mark.parametrize("case", ["blocks", "mappings", "threads", "at-once"])
def test_a_job_may_take_nearly_all_of_its_addresses(compare, case):
    outcome = compare(case, GIB)
    words = outcome.stdout.splitlines()[0].split()
    assert words[1] == words[-1] != "0"
    assert_steps_aside(outcome, "ulimit -v")


@pytest.mark.parametrize(
    ("case", "limits"),
    [
        ("own-limit", ":"),
        ("threads-lose-room", ":"),
        ("nothing", "ulimit -v 20000"),
        ("nothing", "ulimit -d 4000"),
    ],
)
def test_the_shim_steps_aside_for_a_low_limit(compare, case, limits):
    assert_steps_aside(compare(case, limits), "ulimit -v")


def test_mlockall_works_at_the_usual_limit(compare):
    outcome = compare("lock", "ulimit -l 8192", UNPRIVILEGED)
    assert outcome.stdout.startswith("mlockall 0")
    assert_steps_aside(outcome, "mlockall")


def test_stepping_aside_in_mid_run_is_not_clean(compare, monkeypatch):
    monkeypatch.setenv("LOCK_HALFWAY", "1")
    assert_steps_aside(compare("nothing"), "mlockall")


def test_a_large_library_loads_close_to_the_limit(compare, built, tmp_path, monkeypatch):
    (tmp_path / "large.c").write_text("char data[200 << 20];")
    (library,) = built(tmp_path / "large.c", "-shared", "-fPIC")
    monkeypatch.setenv("LIBRARY", str(library))
    assert "library 1" in compare("library", GIB).stdout


def test_growth_is_still_found_in_proc(compare, monkeypatch):
    monkeypatch.setenv("KEEP", "100000")
    assert compare("own-limit").kinds == ["heap-growth"]


@pytest.mark.parametrize("case", ["small-thread", "small-handler", "closed"])
def test_small_stacks_and_closed_descriptors_need_no_stepping_aside(compare, case):
    assert compare(case).status == 0


def test_a_child_with_no_descriptor_to_spare_is_named(compare):
    assert_steps_aside(compare("no-descriptor"), "no descriptor to spare")


@pytest.mark.parametrize(
    ("limits", "reason"), [("ulimit -v 400000", "ulimit -v"), ("ulimit -f 20000", "ulimit -f")]
)
def test_the_job_runs_when_the_census_has_no_room(built, tmp_path, monkeypatch, limits, reason):
    monkeypatch.setenv("KEEP", "0")
    outcome = under(limits, tmp_path, *built(LIMITED, "-Wl,-z,now"), "nothing")
    assert outcome.stdout.count("trial") == 36
    assert_steps_aside(outcome, reason)


POOL = """
import multiprocessing, sys
kept = []
with multiprocessing.get_context("fork").Pool(24) as pool:
    for trial in range(25):
        kept.append(bytes(int(sys.argv[1])))
        pool.map(abs, range(10))
        print("trial", trial)
"""


@pytest.mark.parametrize(("size", "kinds"), [(0, []), (50000, ["heap-growth"])])
def test_many_workers_are_counted_under_generous_limits(tmp_path, size, kinds):
    limits = "ulimit -v 3800000; ulimit -f 20000000"
    outcome = under(limits, tmp_path, sys.executable, "-c", POOL, str(size))
    assert (outcome.status, outcome.kinds) == (len(kinds), kinds)
    assert not outcome.report.get("unseen")
