"""The fault sweep."""

import pytest

pytestmark = pytest.mark.usefixtures("installed_targets")


@pytest.mark.parametrize("every", [60, pytest.param(1, marks=pytest.mark.nightly)])
def test_every_fault_gives_a_clean_error_or_none(shakedown, every):
    outcome = shakedown("fuzz", "sweep", "--every", every, timeout=3600)
    assert (outcome.status, outcome.report["findings"]) == (0, [])
    points = outcome.report["points"]
    assert points["once"]["refused"] and points["onwards"]["refused"]
    for harmless in ("eintr", "short"):
        assert points[harmless]["survived"] and not points[harmless]["refused"]


def test_one_point_runs_alone(shakedown):
    listed = shakedown("fuzz", "sweep", "--list").stdout.split()
    assert "local:main:fork:1:once" in listed
    outcome = shakedown("fuzz", "sweep", "--point", "local:main:fork:1:once")
    assert outcome.status == 0 and outcome.report["points"]["once"]["refused"] == 1
    assert "Resource temporarily unavailable" in outcome.report["notes"][0]
    assert shakedown("fuzz", "sweep", "--point", "local:main:fork:99:once").status == 3
    assert shakedown("fuzz", "sweep", "--point", "nonsense").status == 2


def test_a_mishandled_short_send_is_found(shakedown):
    point = ["--point", "remote:main.p3.t2:send:8:short"]
    assert shakedown("fuzz", "sweep", *point).status == 0
    words = ["fuzz", "sweep", *point, "--defect", "short-send-repeats-bytes"]
    outcome = shakedown(*words)
    assert outcome.status == 1
    assert outcome.errors[0]["repeat"].split()[1:] == words
