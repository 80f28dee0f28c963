"""Hangs beside a driver and waits for a device, against the stand-in driver and PoCL."""

import sys

import pytest
from sdtest import ROOT, functions

SPIN, YIELD, BLOCKING = 1, 2, 4
NOTICE = "only --timeout ends a suspected hang"
KERNEL = {"name": "endless_reduce", "grid": "64x2x1", "block": "128x1x1", "count": 1}


def until_timeout(shakedown, *words):
    return shakedown("hang", "--stall", 0.5, "--timeout", 2.5, *words)


@pytest.mark.parametrize(
    ("case", "schedule"),
    [("endless-beside-work", SPIN), ("endless", BLOCKING), ("polled", SPIN)]
    + [pytest.param("endless", YIELD, marks=pytest.mark.nightly)],
)
def test_an_endless_kernel_is_named(shakedown, linked, case, schedule):
    saved = ("--save-snapshot", "seen.json")
    outcome = until_timeout(shakedown, "--cuda", *saved, "--", linked("waits"), case, schedule)
    for (finding,) in (outcome.errors, shakedown("hang", "--snapshot", "seen.json").errors):
        assert (finding["kind"], finding["certainty"]) == ("device-wait", "suspected")
        assert finding["kernels"] == [KERNEL]
        assert "measure (waits.c:" in finding["summary"]


def test_without_the_flag_the_wait_has_its_line(shakedown, linked):
    (finding,) = until_timeout(shakedown, "--", linked("waits"), "endless").errors
    assert finding["kind"] == "device-wait" and "measure (waits.c:" in finding["summary"]
    assert "in cuStreamSynchronize" in finding["summary"]


def test_the_diagnosis_is_printed_at_stall_and_the_job_goes_on(shakedown, linked):
    outcome = shakedown("hang", "--cuda", "--stall", 0.3, "--", linked("waits"), "slow", BLOCKING)
    assert outcome.status == 0
    assert NOTICE in outcome.stderr and "reduce_ms2000" in outcome.stderr


@pytest.mark.parametrize("flags", [(), ("--cuda",)])
@pytest.mark.parametrize("schedule", [SPIN, BLOCKING])
@pytest.mark.nightly
def test_a_slow_kernel_is_never_ended(shakedown, linked, flags, schedule):
    job = (linked("waits"), "slow", schedule)
    assert shakedown("hang", *flags, "--stall", 0.3, "--", *job).status == 0


def test_many_short_kernels_are_no_wait(shakedown, linked):
    outcome = shakedown("hang", "--cuda", "--stall", 0.7, "--", linked("waits"), "many-short")
    assert outcome.status == 0 and NOTICE not in outcome.stderr


@pytest.mark.parametrize("flags", [(), ("--cuda",)])
def test_the_drivers_threads_hide_no_lost_wakeup(shakedown, linked, flags):
    job = (linked("waits"), "lost-wakeup")
    (finding,) = shakedown("hang", *flags, "--stall", 0.5, "--timeout", 60, "--", *job).errors
    assert (finding["kind"], finding["certainty"]) == ("no-waker", "likely")
    assert "await_result" in functions(finding) and finding["quiet_s"] < 30


def test_a_wait_for_a_queued_callback_is_not_ended(shakedown, linked):
    job = (linked("waits"), "slow-callback")
    assert shakedown("hang", "--cuda", "--stall", 0.3, "--", *job).status == 0


@pytest.mark.parametrize("flags", [(), pytest.param(("--cuda",), marks=pytest.mark.nightly)])
def test_a_callback_that_needs_the_gil_is_explained(shakedown, driver, flags):
    job = (*flags, "--", sys.executable, ROOT / "corpora/cuda/callback.py")
    (finding,) = shakedown("hang", "--stall", 0.5, "--timeout", 4, *job, "holding").errors
    assert finding["kind"] == "lock-cycle" and "callback.py:14" in finding["summary"]
    assert "GIL" in finding["cause"]["summary"] and finding["cause"]["seen"]
    assert shakedown("hang", "--stall", 0.3, *job, "releasing").status == 0


@pytest.mark.parametrize(
    ("command", "case", "kind"),
    [
        (["run"], "endless", "spin"),
        pytest.param(["hang", "--cuda"], "held", "device-wait", marks=pytest.mark.nightly),
        pytest.param(["hang"], "held", "device-wait", marks=pytest.mark.nightly),
    ],
)
def test_a_wait_in_clfinish_has_its_line_and_kernels(shakedown, build, command, case, kind):
    program = build("cl_finish", "cl_finish.c", "-lOpenCL")
    # This also fills PoCL's cache, so that the timeout below is not spent compiling.
    assert shakedown(*command, "--", program, "healthy").status == 0
    outcome = shakedown(*command, "--stall", 1, "--timeout", 6, "--", program, case)
    (finding,) = outcome.errors
    assert finding["kind"] == kind and "main" in functions(finding)
    if command == ["hang"]:
        assert "main (cl_finish.c:" in finding["summary"]
        assert "`shakedown run` names the kernels" in " ".join(finding["inferred"])
    else:
        kernel = {"name": "reduce", "grid": "16x2x1", "block": "4x1x1", "count": 1}
        assert finding["kernels"] == [kernel]
