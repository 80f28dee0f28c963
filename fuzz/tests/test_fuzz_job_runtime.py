"""`fuzz job` on ordinary measurements, which cause no fault themselves. Nothing is found on mrt,
and the defects that need a fault are found when they are switched on."""

import sys

import pytest
from sdtest import MRT, PREFIX, ROOT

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
    outcome = fuzz(shakedown, "--time", "3m", "--timeout", "5m", job=job)
    assert (outcome.status, outcome.report["findings"]) == (0, [])
    assert outcome.report["job"]["points"]["survived"] > 30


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
