"""`shakedown hang -- COMMAND`: what passes through, what is ended, and what the report says."""

import json
import os
import pty
import signal
import subprocess

import pytest
from hangtest import build, python, status_of, text_of
from sdtest import SHAKEDOWN, functions, own_processes, wait_until

DEADLOCK = "import threading; lock = threading.Lock(); lock.acquire(); lock.acquire()"
RESCUED = """
import socket, os, select
ours, theirs = socket.socketpair()
if os.fork() == 0:
    ours.close()
    theirs.recv(1)
    os._exit(0)
theirs.close()
for patience in {}:
    select.select([ours], [], [], patience)
"""


def test_input_output_and_failure_pass_through(shakedown):
    outcome = shakedown("hang", "--", "sh", "-c", "tr a-z A-Z; exit 7", input="quiet")
    assert (outcome.status, outcome.stdout, outcome.report["verdict"]) == (4, "QUIET", "failed")


def test_waiting_for_the_terminal_is_not_a_hang(background):
    ours, theirs = pty.openpty()
    job = python("import sys; assert sys.stdin.isatty(); print('ready'); sys.exit(input() != 'go')")
    watch = background(SHAKEDOWN, "hang", "--stall", "0.3", "--", *job, stdin=theirs, stdout=theirs)
    assert b"ready" in os.read(ours, 100)
    with pytest.raises(subprocess.TimeoutExpired):
        watch.wait(1.2)
    os.write(ours, b"go\n")
    assert watch.wait(60) == 0


def test_waiting_for_piped_input_is_not_a_hang(shakedown):
    reader, _writer = os.pipe()
    outcome = shakedown("hang", "--stall", "0.3", "--timeout", "1", "--", "cat", stdin=reader)
    assert outcome.kinds == ["timeout"]


@pytest.mark.parametrize("mode", ["threads", "workers"])
def test_an_idle_server_is_not_ended(shakedown, tmp_path, mode):
    job = [*build("idle_service.py", tmp_path), mode]
    [finding] = shakedown("hang", "--stall", "0.3", "--timeout", "2", "--", *job).errors
    assert finding["certainty"] == "suspected"


def test_signals_pass_through(background):
    job = ["sh", "-c", "trap 'echo caught; exit 0' TERM; echo ready; while :; do sleep 0.05; done"]
    watch = background(SHAKEDOWN, "hang", "--", *job, stdout=subprocess.PIPE)
    assert watch.stdout.readline() == b"ready\n"
    watch.terminate()
    assert (watch.communicate(timeout=60)[0], watch.returncode) == (b"caught\n", 0)


def test_a_verdict_ends_processes_that_left_the_group(shakedown, tmp_path):
    [program] = build("result_cache.c", tmp_path)
    outcome = shakedown("hang", "--", "sh", "-c", f"(setsid sleep 600 &); exec {program}")
    assert outcome.kinds == ["lock-cycle"]
    assert not own_processes()


def test_a_process_that_outlives_the_command_may_finish(shakedown, tmp_path):
    outcome = shakedown("hang", "--stall", "60", "--", "sh", "-c", "(sleep 0.5; touch done) &")
    assert outcome.status == 0
    assert (tmp_path / "done").exists()


def test_keep_leaves_the_hang_for_a_debugger(shakedown, tmp_path):
    job = ["sh", "-c", 'exec "$0" >/dev/null 2>&1', *build("result_cache.c", tmp_path)]
    outcome = shakedown("hang", "--keep", "--", *job)
    pid = outcome.errors[0]["culprit"]["pid"]
    state = status_of(pid, "State"), status_of(pid, "TracerPid")
    os.kill(pid, signal.SIGKILL)
    assert state == ("S", "0")
    assert f"gdb -p {pid}" in text_of(outcome)


@pytest.mark.parametrize(("patience", "stalls"), [([1.5, 1.5], 1), ([1.5, 0.1, 0.1], 0)])
def test_a_wait_rescued_twice_is_a_stall(shakedown, patience, stalls):
    outcome = shakedown("hang", "--stall", "0.5", "--", *python(RESCUED.format(patience)))
    assert outcome.status == 0
    assert [finding["kind"] for finding in outcome.report["findings"]] == ["stall"] * stalls
    for finding in outcome.report["findings"]:
        assert (finding["level"], finding["stall"]["count"]) == ("warning", 2)
        assert finding["stall"]["lost_s"] > 1


def test_sleeping_is_no_stall(shakedown):
    job = python("import threading, time; time.sleep(1); [threading.Event().wait(1) for _ in 'ab']")
    assert shakedown("hang", "--stall", "0.4", "--", *job).report["findings"] == []


def test_the_report_says_who_died_and_how(shakedown, tmp_path):
    [finding] = shakedown("hang", "--", *build("dying_worker.py", tmp_path)).errors
    worker = (tmp_path / "worker").read_text()
    assert any(f"pid {worker} " in fact and "SIGKILL" in fact for fact in finding["seen"])


def test_names_are_demangled_and_the_graph_is_a_ring(shakedown, tmp_path):
    [finding] = shakedown("hang", "--", *build("guard_order.cc", tmp_path)).errors
    assert "tuner::Transfer(std::mutex&, std::mutex&)" in functions(finding)
    assert all("guard_order.cc" in step for step in finding["chain"])
    edges = {(edge["from"], edge["to"], edge["ring"]) for edge in finding["graph"]["edges"]}
    assert edges == {(0, 1, True), (1, 0, True)}


def test_the_fingerprint_follows_the_cause(shakedown, tmp_path):
    def fingerprint(name, *flags):
        return shakedown("hang", "--", *build(name, tmp_path, *flags)).errors[0]["fingerprint"]

    same = {fingerprint("result_cache.c"), fingerprint("result_cache.c", "-O0")}
    assert len(same) == 1
    assert fingerprint("recursive_ring.c") not in same


def test_a_snapshot_gives_the_same_finding_and_holds_no_secret(shakedown, tmp_path, monkeypatch):
    monkeypatch.setenv("TOKEN", "swordfish")
    job = [*python("password = 'swordfish'; " + DEADLOCK)]
    live = shakedown("hang", "--save-snapshot", "hung.json", "--", *job)
    saved = shakedown("hang", "--snapshot", "hung.json")
    assert live.kinds == ["no-waker"]
    assert saved.errors == live.errors
    assert "swordfish" not in (tmp_path / "hung.json").read_text() + json.dumps(live.errors)


def test_repeat_stops_at_the_first_hang_and_gives_the_rate(shakedown, tmp_path):
    [program] = build("result_cache.c", tmp_path)
    third_hangs = f"echo >>runs; [ $(wc -l <runs) != 3 ] || exec {program}"
    outcome = shakedown("hang", "--repeat", 50, "--jobs", 1, "--", "sh", "-c", third_hangs)
    assert outcome.kinds == ["lock-cycle"]
    assert outcome.report["repeat"] == pytest.approx(
        {"runs": 3, "hangs": 1, "failures": 0, "rate": 1 / 3}
    )
    assert "--seed=3" in outcome.errors[0]["repeat"]


def test_repeat_varies_the_scheduling_of_a_healthy_command(shakedown, tmp_path):
    job = ["sh", "-c", "cut -d' ' -f41 /proc/self/stat >>policies"]
    outcome = shakedown("hang", "--repeat", 12, "--", *job)
    assert (outcome.status, outcome.report["repeat"]["runs"]) == (0, 12)
    assert set((tmp_path / "policies").read_text().split()) == {"0", "3"}


def test_repeat_can_keep_the_hung_run(shakedown, tmp_path):
    job = build("result_cache.c", tmp_path)
    outcome = shakedown("hang", "--repeat", 4, "--jobs", 1, "--keep", "--", *job)
    pid = outcome.errors[0]["culprit"]["pid"]
    state = status_of(pid, "State")
    os.kill(pid, signal.SIGKILL)
    assert state == "S"
    wait_until(lambda: not own_processes(), "the kept job to end")


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ([], "name one thing"),
        (["--pid", "1", "--", "true"], "name one thing"),
        (["--pid", "1", "--keep"], "--keep needs"),
        (["--jobs", "2", "--", "true"], "--jobs needs --repeat"),
        (["--pid", "4194304"], "no process has pid"),
        (["--", "no-such-program"], "no-such-program"),
        (["--repeat", "2", "--", "no-such-program"], "no-such-program"),
        (["--save-snapshot", "missing/s.json", "--", "touch", "ran"], "missing"),
        (["--snapshot", "missing.json"], "missing.json"),
        (["--snapshot", "empty.json"], "not a snapshot"),
    ],
)
def test_bad_usage_is_refused_before_anything_runs(shakedown, tmp_path, words, message):
    (tmp_path / "empty.json").write_text('{"format": 1}')
    outcome = shakedown("hang", *words)
    assert outcome.status == 2
    assert message in outcome.stderr
    assert not (tmp_path / "ran").exists()
