"""A stuck child whose ancestor may time it out, and what is printed while the job goes on."""

import subprocess

import pytest
from hangtest import build, python, text_of
from sdtest import SHAKEDOWN

TUNER = """
import multiprocessing, threading, time
def candidate():
    threading.Event().wait()
def start():
    child = multiprocessing.get_context("fork").Process(target=candidate, daemon=True)
    child.start()
    return child
{}
"""
POLLS = TUNER.format("""
child, end = start(), time.monotonic() + {}
while child.is_alive() and time.monotonic() < end:
    time.sleep(0.02)
""")


def warnings_of(outcome):
    return [
        (f["kind"], f["certainty"]) for f in outcome.report["findings"] if f["level"] == "warning"
    ]


def test_a_deadline_is_awaited_and_the_rescue_is_a_warning(shakedown):
    job = TUNER.format("start().join(2.5); print('went on', flush=True)")
    outcome = shakedown("hang", "--stall", "0.5", "--", *python(job))
    assert (outcome.status, outcome.stdout) == (0, "went on\n")
    assert warnings_of(outcome) == [("no-waker", "proven")]
    assert "the job goes on" in text_of(outcome)


def test_each_candidate_gets_its_own_deadline(shakedown):
    job = TUNER.format("[child.join(1.8) for child in [start() for _ in range(3)]]")
    assert shakedown("hang", "--stall", "0.5", "--", *python(job)).status == 0


def test_a_child_that_outlasts_the_deadline_ends_the_job(shakedown):
    job = TUNER.format(
        "child = start(); child.join(2); print('late', flush=True)\n"
        "while child.is_alive(): time.sleep(0.02)"
    )
    outcome = shakedown("hang", "--stall", "0.5", "--", *python(job))
    assert (outcome.kinds, outcome.stdout, warnings_of(outcome)) == (["no-waker"], "late\n", [])


def test_a_polling_ancestor_gets_the_grace_time(shakedown):
    outcome = shakedown("hang", "--stall", "0.5", "--grace", "60", "--", *python(POLLS.format(3)))
    assert (outcome.status, warnings_of(outcome)) == (0, [("no-waker", "proven")])


@pytest.mark.parametrize("options", [["--stall", "0.5"], ["--grace", "0.5"]], ids=" ".join)
def test_after_the_grace_time_the_job_is_ended(shakedown, options):
    assert shakedown("hang", *options, "--", *python(POLLS.format(60))).kinds == ["no-waker"]


@pytest.mark.nightly
def test_by_default_the_grace_time_is_longer_than_the_stall_time(shakedown):
    outcome = shakedown("hang", "--", *python(POLLS.format(14)))
    assert (outcome.status, warnings_of(outcome)) == (0, [("no-waker", "proven")])


@pytest.mark.parametrize(
    ("name", "words"),
    [("lost_wakeup_with_heartbeat.c", "take_result"), ("poll_held_lock.c", "cache.lock")],
)
def test_a_suspicion_is_printed_while_the_job_goes_on(background, tmp_path, name, words):
    command = [SHAKEDOWN, "hang", "--stall", "0.5", "--", *build(name, tmp_path)]
    watch = background(
        *command, cwd=tmp_path, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True
    )
    lines = []
    while not lines or "the job goes on" not in lines[-1]:
        lines.append(watch.stderr.readline())
        assert lines[-1]
    assert "(suspected)" in "".join(lines)
    assert words in "".join(lines)
    assert len(lines) < 20
    assert watch.poll() is None


@pytest.mark.parametrize(
    "code",
    [
        "time.sleep(2)",
        "[time.sleep(0.02) for _ in range(100)]",
        "threading.Thread(target=threading.Event().wait, daemon=True).start(); "
        "threading.Event().wait(2)",
        "subprocess.run(['sleep', '2'], timeout=60)",
        "end = time.monotonic() + 1.5\nwhile time.monotonic() < end: pass",
    ],
    ids=["sleep", "naps", "timed wait", "polls a sleeper", "computes"],
)
def test_a_job_that_sleeps_or_computes_prints_nothing(shakedown, code):
    job = python("import subprocess, threading, time\n" + code)
    outcome = shakedown("hang", "--stall", "0.4", "--", *job)
    assert (outcome.status, outcome.report["findings"]) == (0, [])
    assert "warning" not in outcome.stderr
