"""Marks and phases that the job sends itself, and one report for hangs and growth."""

import re
import subprocess

import pytest
from sdtest import ROOT, SHAKEDOWN
from watchtest import python

CLIENT = re.search(r"```python\n(.*?)```", (ROOT / "docs/run.md").read_text(), re.DOTALL)[1]
TUNER = """
kept = []
tell("begin tuning")
for trial in range(40):
    kept.append(open("/dev/null"))
    if not {leaks}: kept.pop().close()
    tell("mark")
tell("end")
"""


@pytest.mark.parametrize(("leaks", "kinds"), [(True, ["fd-growth"]), (False, [])])
def test_the_manuals_client_ends_trials(shakedown, leaks, kinds):
    outcome = shakedown("run", "--", *python(CLIENT + TUNER.format(leaks=leaks)))
    assert (outcome.report["trials"], outcome.kinds) == (40, kinds)


def test_a_pattern_takes_the_place_of_the_jobs_own_marks(shakedown):
    job = python(CLIENT + "for _ in range(30): print('trial'); tell('mark')")
    assert shakedown("run", "--mark", "^trial", "--", *job).report["trials"] == 30


def test_a_hang_has_the_innermost_phase_and_growth_before_it_is_kept(shakedown):
    hang = """
import signal, threading
signal.signal(signal.SIGTERM, lambda *_: (tell("end"), os._exit(1)))
tell("begin run"); tell("begin warm up"); tell("end"); tell("begin last check")
threading.Event().wait()
"""
    job = python(CLIENT + TUNER.format(leaks=True) + hang)
    errors = shakedown("run", "--stall", "0.5", "--", *job).errors
    assert {f["kind"] for f in errors} == {"no-waker", "fd-growth"}
    assert errors[0]["phase"] == "last check"


def test_a_shell_script_can_send_them(shakedown):
    job = 'for i in 1 2 3; do "$0" mark; done; "$0" mark --begin a && "$0" mark --end'
    outcome = shakedown("run", "--", "sh", "-c", job, SHAKEDOWN)
    assert (outcome.report["trials"], outcome.report.get("failure")) == (3, None)


def test_outside_a_watch_a_mark_does_nothing():
    done = subprocess.run([SHAKEDOWN, "mark"], capture_output=True)
    assert (done.returncode, done.stdout, done.stderr) == (0, b"", b"")


@pytest.mark.parametrize(
    ("request_", "answer"),
    [("end", "no phase"), ("marks", "send mark"), ("begin", "send mark"), ("x" * 5000, "too long")],
    ids=["stray end", "unknown", "no name", "long"],
)
def test_a_bad_request_is_refused_and_the_next_is_served(shakedown, request_, answer):
    job = python(CLIENT + f"print(tell({request_!r}), tell('mark\\r'))")
    outcome = shakedown("hang", "--", *job)
    assert re.fullmatch(f"error .*{answer}.* ok\n", outcome.stdout)
