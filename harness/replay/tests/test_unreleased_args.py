"""The variant of unreleased-args that the catalogue does not run: job 1 fails half-way."""

from sdtest import LIBEXEC

WORKLOAD = ["unreleased-args", "--fail-first"]


def test_a_job_that_failed_holds_the_device_too(shakedown):
    defect = [LIBEXEC / "mrt-workload-defects", *WORKLOAD, "--defect", "unreleased-args"]
    outcome = shakedown("hang", "--stall", 1, "--", *defect)
    assert outcome.stdout == "job 1: run error\n"
    assert outcome.kinds == ["held-open"]
    assert "(runner-A)" in outcome.errors[0]["summary"]


def test_the_cure_holds_on_that_path(shakedown):
    outcome = shakedown("hang", "--stall", 1, "--", LIBEXEC / "mrt-workload", *WORKLOAD)
    assert outcome.stdout == "job 1: run error\njob 2: measured\n"
    assert outcome.status == 0
