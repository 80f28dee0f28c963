"""`shakedown hang --pid`: it follows waits out of the tree, and leaves everything as it was."""

import os
import signal
import subprocess
from pathlib import Path

import pytest
from hangtest import build, python, status_of
from sdtest import SHAKEDOWN, functions, wait_until


def test_a_deadlock_is_named_and_left_as_it_was(shakedown, background, tmp_path):
    job = background(*build("relock_in_callback.c", tmp_path))
    for _ in range(2):
        [finding] = shakedown("hang", "--pid", job.pid).errors
        assert (finding["kind"], finding["culprit"]["pid"]) == ("lock-cycle", job.pid)
        assert {"on_evict", "insert", "main"} <= functions(finding)
    assert status_of(job.pid, "TracerPid") == "0"
    assert job.poll() is None


def test_a_blocked_write_is_not_cut_short(shakedown, background, tmp_path):
    job = background(*build("both_write.c", tmp_path, "-O0"))
    for _ in range(2):
        [finding] = shakedown("hang", "--pid", job.pid).errors
        assert finding["kind"] == "ipc-cycle"
        assert {"send_all", "main"} <= functions(finding)
    assert job.poll() is None


@pytest.fixture
def held_server(background, tmp_path):
    def start(*words):
        part = background(*build("session.py", tmp_path), *words, stdout=subprocess.PIPE, text=True)
        return part, part.stdout.readline().strip()

    server, port = start("serve")
    holder, _ = start("hold", port)
    return server, holder, port, start


def test_waits_are_followed_to_other_programs(shakedown, held_server):
    _, holder, port, start = held_server
    client, _ = start("ask", port)
    [finding] = shakedown("hang", "--stall", "1", "--timeout", "60", "--pid", client.pid).errors
    assert (finding["kind"], finding["certainty"]) == ("held-open", "likely")
    assert finding["culprit"]["pid"] == holder.pid


def test_a_command_is_not_ended_for_a_peer_outside_its_tree(shakedown, held_server, tmp_path):
    client = [*build("session.py", tmp_path), "ask", held_server[2]]
    assert shakedown("hang", "--stall", "0.3", "--timeout", "2", "--", *client).kinds == ["timeout"]


def test_an_idle_server_is_clean(shakedown, held_server):
    server, holder, *_ = held_server
    holder.kill()
    outcome = shakedown("hang", "--stall", "1", "--pid", server.pid)
    assert (outcome.status, outcome.report["findings"]) == (0, [])
    assert any("waits for a client" in note for note in outcome.report["notes"])


def test_a_stopped_peer_stays_stopped(shakedown, background, tmp_path):
    job = background(*build("runner_control.c", tmp_path))
    [finding] = shakedown("hang", "--stall", "0.5", "--timeout", "60", "--pid", job.pid).errors
    assert finding["kind"] == "stopped-peer"
    wait_until(lambda: status_of(finding["culprit"]["pid"], "State") == "T", "the stop to resume")


def test_a_thread_id_is_refused(shakedown, background):
    job = background(*python("import threading; threading.Timer(600, print).start()"))
    tasks = Path(f"/proc/{job.pid}/task")
    [tid] = wait_until(lambda: set(os.listdir(tasks)) - {str(job.pid)}, "the thread")
    outcome = shakedown("hang", "--pid", tid)
    assert outcome.status == 2
    assert f"--pid {job.pid}" in outcome.stderr


def test_killing_shakedown_in_the_middle_of_a_trace_harms_nothing(background, tmp_path):
    job = background(*build("stream_fence.c", tmp_path))
    caught = 0
    for _ in range(100):
        watch = background(SHAKEDOWN, "hang", "--pid", job.pid, stderr=subprocess.DEVNULL)
        while watch.poll() is None and status_of(job.pid, "TracerPid") == "0":
            pass
        watch.kill()
        caught += watch.wait() == -signal.SIGKILL
        wait_until(lambda: status_of(job.pid, "State") != "t", "the spinner to be let go")
        assert job.poll() is None
        if caught == 4:
            break
    assert caught == 4


def test_a_death_before_the_first_look_is_given_no_age(shakedown, background):
    script = """
import multiprocessing, os, signal
turn = multiprocessing.Semaphore(0)
if not (child := os.fork()):
    os.kill(os.getpid(), signal.SIGTERM)
os.waitid(os.P_PID, child, os.WEXITED | os.WNOWAIT)
print(flush=True)
turn.acquire()
"""
    job = background(*python(script), stdout=subprocess.PIPE)
    job.stdout.readline()
    [finding] = shakedown("hang", "--pid", job.pid).errors
    assert "killed by SIGTERM some time ago" in " ".join(finding["seen"])
