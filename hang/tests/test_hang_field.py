"""Hangs of real libraries and their cures, every version of Python, and CPython's own tests."""

import re
import shutil
import subprocess
from pathlib import Path

import pytest
from hangtest import CASES, CORPUS

pytestmark = pytest.mark.nightly
PROGRAMS = Path(__file__).parent / "field"
HANGS = {
    "ranks.py": ("ipc-cycle", 40, r"all_reduce, called from benchmark_collective"),
    "baton.py": ("orphaned-lock", 40, r"lock was left behind when .* SIGKILL"),
    "inductor.py": ("stopped-peer", 90, r"stopped by a signal"),
    "xdist_suite.py": ("ipc-cycle", 120, r"buffer is full"),
    "cache_lock.py": ("spin", 10, r"holds \S*kernel\.lock"),
}
SUITES = [
    "test_threading",
    "test_signal",
    "test_subprocess",
    "test_multiprocessing_fork",
    "test_multiprocessing_forkserver",
    "test_multiprocessing_spawn",
    "test_concurrent_futures",
    "test_asyncio",
]


@pytest.mark.parametrize("name", HANGS)
def test_the_cause_is_seen(shakedown, field_python, tmp_path, name):
    kind, timeout, words = HANGS[name]
    job = [field_python, shutil.copy(PROGRAMS / name, tmp_path)]
    [finding] = shakedown("run", "--stall", "2", "--timeout", timeout, "--", *job).errors
    assert (finding["kind"], finding["cause"]["seen"]) == (kind, True)
    assert re.search(words, finding["cause"]["summary"])
    assert f"({name}:" in finding["summary"]


@pytest.mark.parametrize("name", HANGS)
def test_the_cure_is_clean(shakedown, field_python, tmp_path, name):
    job = [field_python, shutil.copy(PROGRAMS / name, tmp_path), "--cured"]
    outcome = shakedown("hang", "--stall", "2", "--", *job)
    assert (outcome.status, outcome.report["findings"]) == (0, [])


@pytest.mark.parametrize("version", ["3.9", "3.10", "3.12", "3.13", "3.14", "3.14t"])
@pytest.mark.parametrize(
    "name",
    [
        "rlock_ring.py",
        "queue_after_fork.py",
        "event_after_fork.py",
        "forkserver_join.py",
        "stuck_task.py",
        "joined_beside_idle.py",
    ],
)
def test_each_python_gets_the_same_verdict(shakedown, pythons, version, name):
    outcome = shakedown("hang", "--stall", "1", "--", pythons[version], CORPUS / name)
    assert outcome.kinds == [CASES[name]["expect"]]


def failures(output):
    return set(re.findall(r"^(?:FAIL|ERROR): (.*)", output, re.MULTILINE))


@pytest.mark.parametrize("suite", SUITES)
def test_cpythons_tests_pass_as_they_do_alone(shakedown, suite):
    """Debian packages them apart. Without its `network` resource, regrtest uses only loopback."""
    job = ["/usr/bin/python3", "-m", "test", "-v", "-u", "none", suite]
    outcome = shakedown("run", "--", *job, timeout=1700)
    assert outcome.errors == []
    assert outcome.report["verdict"] in ("clean", "failed")
    assert re.search(r"^Ran [1-9]", outcome.stdout + outcome.stderr, re.MULTILINE)
    if outcome.status:
        alone = subprocess.run(job, capture_output=True, text=True, errors="replace", timeout=1700)
        assert alone.returncode
        assert failures(outcome.stdout + outcome.stderr) <= failures(alone.stdout + alone.stderr)
