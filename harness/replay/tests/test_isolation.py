import sys

import pytest

RUNNER = """
import os, sys
names = sys.argv[2:] or ["good", "faulting", "later", "last"]
ruined = False
for name in {names}:
    ruined = (ruined and {sticky}) or name == "faulting"
    print(f"candidate {{name}}:", "error" if ruined else {result})
"""


def runner(sticky=False, names="names", result="len(name)"):
    return [sys.executable, "-c", RUNNER.format(sticky=sticky, names=names, result=result)]


def test_a_failure_that_spoils_later_candidates_is_one_finding(shakedown):
    outcome = shakedown("isolation", "--", *runner(sticky=True))
    assert (outcome.status, outcome.kinds) == (1, ["wrong-result"])
    finding = outcome.errors[0]
    assert [fact.split()[0] for fact in finding["seen"]] == ["later", "last"]
    assert "faulting" in finding["inferred"][0]


@pytest.mark.parametrize("sticky", [False, True])
def test_binary_output_hides_no_candidate(shakedown, sticky):
    noisy = runner(sticky=sticky, result=r"'ok\n' + chr(0) * (name == 'good')")
    assert shakedown("isolation", "--", *noisy).status == int(sticky)


def test_a_failure_that_stays_its_own_is_clean(shakedown):
    outcome = shakedown("isolation", "--", *runner())
    assert outcome.status == 0
    assert outcome.stdout.count("candidate ") == 4


@pytest.mark.parametrize(
    ("command", "reason"),
    [
        (runner(names="['a', 'b']", sticky=True), "--only-option"),
        (runner(result="os.getpid()"), "differs between two runs alone"),
        (["true"], "two candidates or more"),
    ],
    ids=["ignores --only", "outcomes by chance", "prints nothing"],
)
def test_what_cannot_be_compared_is_inconclusive(shakedown, command, reason):
    outcome = shakedown("isolation", "--", *command)
    assert outcome.status == 3
    assert reason in outcome.report["unseen"][0]


def test_a_run_that_never_ends_is_ended(shakedown):
    outcome = shakedown("isolation", "--timeout", "0.1", "--", "sleep", "600")
    assert outcome.status == 3
    assert "--timeout" in outcome.stderr
