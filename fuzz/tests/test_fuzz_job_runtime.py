"""`fuzz job` on ordinary measurements, which cause no fault themselves. Nothing is found on mrt,
and the defects that need a fault are found when they are switched on."""

import re
import sys

import pytest
from sdtest import LIBEXEC, MRT, PREFIX, ROOT

pytestmark = pytest.mark.nightly

MEASURE = [
    "measure",
    "--size",
    "16",
    "--trials",
    "1",
    "--compiler",
    "cc",
    "--repeat",
    "1",
    "--min-repeat",
    "1ms",
]
# With its usual timeouts it gives up on a hung worker or server, and so does end.
PATIENT = ["--device-wait", "1h", "--build-timeout", "1h", "--run-timeout", "1h"]
FARM = [sys.executable, "-S", ROOT / "fuzz/tests/programs/farm.py"]
DEFECTS = PREFIX / "tests" / "mrt-defects"


def fuzz(shakedown, *words, job):
    options = ["--dir", "d", "--stall", 1, *words]
    return shakedown("fuzz", "job", *options, "--", *job, timeout=1800)


@pytest.mark.parametrize("job", [[MRT, *MEASURE], [*FARM, MRT, *MEASURE]], ids=["local", "rpc"])
def test_nothing_is_found_on_the_runtime(shakedown, job):
    outcome = fuzz(shakedown, "--time", "90", "--timeout", "2m", job=[*job, "--device-wait", 5])
    assert (outcome.status, outcome.report["findings"]) == (0, [])
    assert outcome.report["job"]["points"]["survived"] > 10


@pytest.mark.parametrize(
    ("defect", "farm", "only"),
    [
        ("inherited-pipe-hides-death", [], "kill"),
        ("short-send-repeats-bytes", FARM, "io"),
        ("server-dead-after-crash", FARM, "kill"),
        ("tracker-lost-lease", FARM, "cut"),
    ],
)
def test_a_defect_that_needs_a_fault_is_found(shakedown, monkeypatch, defect, farm, only):
    monkeypatch.setenv("MRT_DEFECT", defect)
    job = [*farm, DEFECTS, *MEASURE, *PATIENT]
    outcome = fuzz(shakedown, "--runs", 400, "--only", only, "--until-find", job=job)
    assert outcome.status == 1 and outcome.errors[0]["class"] == only
    monkeypatch.delenv("MRT_DEFECT")
    assert shakedown("fuzz", "repro", outcome.errors[0]["input"], timeout=1800).status == 0


@pytest.mark.parametrize(
    ("defect", "kind", "story"),
    [
        ("finalizer-self-deadlock", "lock-cycle", "held by itself"),
        # A frozen worker hangs this workload in any case; a frozen compiler must not.
        ("watchdog-starved", "stopped-peer", r"^Child 1\.1"),
        ("orphaned-compiler", "left-behind", r"stayed on: .*\(cc\)"),
    ],
)
def test_a_defect_of_the_pools_is_found(shakedown, monkeypatch, defect, kind, story):
    monkeypatch.setenv("MRT_DEFECT", defect)
    job = [LIBEXEC / "mrt-workload-defects", "ordinary"]
    if kind == "lock-cycle":
        outcome = fuzz(shakedown, "--only", "kill", "--runs", 100, "--until-find", job=job)
    else:
        outcome = fuzz(shakedown, "--only", "freeze", "--runs", 32, job=[*job, "--build-only"])
    found = [each for each in outcome.report["findings"] if re.search(story, each["summary"])]
    assert {each["kind"] for each in found} == {kind}
    monkeypatch.delenv("MRT_DEFECT")
    cured = shakedown("fuzz", "repro", found[0]["input"], timeout=1800)
    assert (cured.status, cured.report["findings"]) == (0, [])
