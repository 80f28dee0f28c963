"""A job is asked before it is killed, has time to finish, and never survives."""

import gzip
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest
from sdtest import SHAKEDOWN, own_processes, wait_until
from watchtest import TRIALS, WATCHES, parent_of, python, report_in, shell

CLEANS_UP = (
    "trap 'sleep 0.2; echo cleaning; touch cleaned; exit' TERM; echo $PPID; sleep 600 & wait"
)


def in_namespaces(script, folder, flags):
    done = shell(f"SD=$SD exec unshare -r {flags} bash -c {script!r}", folder)
    if "unshare:" in done.stderr:
        pytest.skip("this system allows no user namespace")
    return done


@pytest.mark.parametrize("watch", WATCHES.values(), ids=WATCHES)
def test_a_writer_that_outlives_the_command_finishes(shakedown, tmp_path, watch):
    job = f"exec 3> >(sleep 0.7; gzip >log.gz); {TRIALS}; echo result >&3"
    outcome = shakedown(*watch, "--", "bash", "-c", job)
    assert gzip.decompress((tmp_path / "log.gz").read_bytes()) == b"result\n"
    assert "outlived" not in outcome.stderr


@pytest.mark.parametrize("watch", WATCHES.values(), ids=WATCHES)
def test_one_that_takes_too_long_is_ended_and_named(shakedown, watch):
    outcome = shakedown(*watch, "--linger", "0.3", "--", "sh", "-c", "sleep 600 &")
    assert any("outlived the command" in n and "(sleep)" in n for n in outcome.report["notes"])


def test_a_signal_that_the_job_handled_does_not_hurry_what_outlives_it(background, tmp_path):
    job = "trap 'stop=1' HUP; echo; until [ $stop ]; do sleep 0.01; done; (sleep 2.5; touch late) &"
    watch = background(
        SHAKEDOWN, "hang", "--", "sh", "-c", job, stdout=subprocess.PIPE, cwd=tmp_path
    )
    watch.stdout.readline()
    watch.send_signal(signal.SIGHUP)
    assert (watch.wait(60), (tmp_path / "late").exists()) == (0, True)


def test_idle_leftovers_are_not_waited_for(shakedown):
    job = python("import os; ends = os.pipe(); os.fork() or os.read(ends[0], 1)")
    assert "outlived" in shakedown("run", "--linger", "1h", "--", *job).stderr


@pytest.mark.parametrize("limit", ["--timeout", "--duration"])
def test_the_jobs_own_clean_up_runs(shakedown, tmp_path, limit):
    shakedown("run", limit, "1", "--", "bash", "-c", CLEANS_UP)
    assert (tmp_path / "cleaned").exists()


def test_a_janitor_outlives_a_job_that_must_be_killed(shakedown, tmp_path):
    job = python(
        "import multiprocessing as mp, signal, threading\n"
        "lock = mp.get_context('spawn').Lock(); print(lock._semlock.name, flush=True)\n"
        "signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGTERM]); threading.Event().wait()"
    )
    outcome = shakedown("hang", "--stall", "0.5", "--timeout", "20", "--", *job)
    assert (outcome.status, outcome.stdout[:4]) == (1, "/mp-")
    assert not Path("/dev/shm/sem." + outcome.stdout.strip()[1:]).exists()


@pytest.mark.parametrize(
    "victims",
    [
        "tool",
        "keeper",
        "guard",
        "tool keeper",
        "tool guard",
        "guard keeper",
        "group",
        "stopped tool",
    ],
)
def test_nothing_survives_whichever_of_ours_is_killed(background, tmp_path, victims):
    job = ["bash", "-c", "setsid sleep 600 & " + CLEANS_UP]
    words = [SHAKEDOWN, "run", "--mark", "^trial", "--json", "r.json", "--", *job]
    watch = background(*words, stdout=subprocess.PIPE, cwd=tmp_path)
    keeper = int(watch.stdout.readline())
    wait_until(lambda: list(own_processes().values()).count("sleep 600 ") == 2, "both sleepers")
    pids = {"tool": watch.pid, "keeper": keeper, "guard": parent_of(keeper), "group": -watch.pid}
    for victim in victims.split():
        if victim == "stopped":
            os.killpg(watch.pid, signal.SIGSTOP)
        else:
            os.kill(pids[victim], signal.SIGKILL)
    status = watch.wait(60)
    wait_until(lambda: not own_processes(), "every process to end")
    if victims in ("keeper", "guard", "guard keeper"):
        assert status == 3
        assert any("someone killed" in reason for reason in report_in(tmp_path)["unseen"])
    if victims in ("tool", "guard"):
        assert (tmp_path / "cleaned").exists()


def test_a_kill_during_start_up_leaves_no_folder(background, tmp_path, sandbox):
    (tmp_path / "shakedown.yml").write_text(
        "format: 1\nchecks:\n  - name: a\n    hang: {command: sleep 600}\n"
    )
    for step in range(60):
        gate = background(SHAKEDOWN, "gate", cwd=tmp_path, stderr=subprocess.DEVNULL)
        time.sleep(0.001 + step * 0.0001)  # no event to wait for: every moment must do
        os.killpg(gate.pid, signal.SIGKILL)
        gate.wait()
    wait_until(lambda: not own_processes(), "every process to end")
    assert os.listdir(sandbox) == []


@pytest.mark.parametrize("proc", ["mount -t tmpfs none /proc", "true"], ids=["missing", "foreign"])
def test_without_proc_the_job_is_ended_in_time_and_is_not_clean(tmp_path, proc):
    job = "setsid sleep 600 & sleep 600"
    script = f'{proc}; $SD run --timeout 0.5 --json r.json -- sh -c "{job}"; kill -0 -1'
    done = in_namespaces(script, tmp_path, "-mpf --kill-child")
    assert "No such process" in done.stderr
    report = report_in(tmp_path)
    assert report["verdict"] == "inconclusive"
    assert all("sh cannot be seen" in reason for reason in report["unseen"])


@pytest.mark.parametrize(
    "limits", ["-v 200000", "-s 1000000 -v 900000", "-s 256", "-f 100", "-n 20", "-d 9000"]
)
def test_the_jobs_limits_do_not_stop_it(tmp_path, limits):
    job = f"{sys.executable} -c 'print(7)'"
    done = shell(f"ulimit {limits}; $SD run --mark ^trial --json r.json -- {job}", tmp_path)
    assert done.stdout == "7\n"
    assert "failure" not in report_in(tmp_path)
