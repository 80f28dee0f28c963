"""mark() and phase(), in a job that is watched and in one that is not."""

import subprocess
import sys

JOB = """
import os, sys, threading, shakedown
print(shakedown.is_watched())
with shakedown.phase("outer"):
    with shakedown.phase("two\\nlines"):
        for trial in range(25):
            shakedown.mark()
    with shakedown.phase("tuning"):
        child = os.fork()
        if child:
            os.waitpid(child, 0)
            if "hang" in sys.argv:
                threading.Event().wait()
    if not child:
        shakedown.mark()
        os._exit(0)
"""


def test_marks_and_phases_reach_the_watch_from_any_process(shakedown):
    outcome = shakedown("run", "--", sys.executable, "-uc", JOB, "hang")
    assert outcome.stdout == "True\n"
    assert outcome.report["trials"] == 26
    assert [finding["phase"] for finding in outcome.errors] == ["tuning"]


def test_they_do_nothing_without_a_watch(monkeypatch):
    assert subprocess.check_output([sys.executable, "-c", JOB]) == b"False\n"
    monkeypatch.setenv("SHAKEDOWN_CHANNEL", "shakedown-a-watch-that-has-gone")
    subprocess.check_output([sys.executable, "-c", JOB])
