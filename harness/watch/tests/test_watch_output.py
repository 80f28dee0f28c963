"""A watched job's output is what it would be alone, and none is lost in silence."""

import os
import pty
import subprocess
import sys

import pytest
from sdtest import SHAKEDOWN, wait_until
from watchtest import TRIALS, WATCHES, python, report_in, shell

RUN = "$SD run --mark ^trial --json r.json"


@pytest.mark.parametrize(("to", "status"), [("/dev/full", 4), ("out", 0)])
def test_a_write_error_fails_the_run_but_not_the_job(tmp_path, to, status):
    done = shell(f"{RUN} -- sh -c '{TRIALS}; touch finished' >{to}", tmp_path)
    assert (done.returncode, (tmp_path / "finished").exists()) == (status, True)
    assert ("No space left" in report_in(tmp_path).get("failure", "")) == bool(status)


def test_a_reader_that_leaves_breaks_the_jobs_pipe(tmp_path):
    assert shell(f"{RUN} -- yes | head -1", tmp_path).stdout == "y\n"
    assert "SIGPIPE" in report_in(tmp_path)["failure"]


@pytest.mark.parametrize("watch", WATCHES.values(), ids=WATCHES)
@pytest.mark.parametrize("closed", ["0", "1", "2", "012"])
def test_closed_descriptors_stay_closed_and_harm_nothing(tmp_path, watch, closed):
    job = "for fd in 0 1 2; do [ -e /proc/$$/fd/$fd ] || open=$open$fd; done; echo $open >closed"
    closing = " ".join(f"{fd}>&-" for fd in closed)
    shell(f"$SD {' '.join(watch)} --json r.json -- sh -c '{job}' {closing}", tmp_path)
    assert (tmp_path / "closed").read_text().strip() == closed
    assert report_in(tmp_path)["findings"] == []


@pytest.mark.parametrize("limit", ["--duration", "--timeout"])
def test_a_stalled_reader_does_not_hold_up_the_end(background, tmp_path, limit):
    words = ["run", "--mark", "^trial", limit, "0.5", "--json", tmp_path / "r.json"]
    watch = background(SHAKEDOWN, *words, "--", "yes", "trial", stdout=subprocess.PIPE)
    watch.wait(60)
    assert any("nobody read them" in note for note in report_in(tmp_path)["notes"])


def test_a_late_reader_gets_everything_and_does_not_block_the_other_stream(background, tmp_path):
    job = python(
        "import sys, threading\n"
        "writer = threading.Thread(target=print, args=['x' * 3_000_000]); writer.start()\n"
        "print('alive', file=sys.stderr); writer.join()"
    )
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    watch = background(SHAKEDOWN, "run", "--mark", "^trial", "--stall", "0.2", "--", *job, **pipes)
    assert watch.stderr.readline() == b"alive\n"
    with pytest.raises(subprocess.TimeoutExpired):
        watch.wait(1.5)
    assert len(watch.stdout.read()) == 3_000_001


def test_output_that_shares_a_file_keeps_its_order(tmp_path):
    shell(f"{RUN} --text /dev/null -- sh -c 'echo 1; echo 2 >&2; echo 3' >out 2>&1", tmp_path)
    assert (tmp_path / "out").read_text() == "1\n2\n3\n"


def test_only_a_terminal_is_shown_that_the_job_is_watched(background, tmp_path):
    ours, theirs = pty.openpty()
    job = ["sh", "-c", "until [ -e go ]; do sleep 0.1; done"]
    with (tmp_path / "log").open("w") as log:
        logged = background(SHAKEDOWN, "run", "--", *job, stderr=log, cwd=tmp_path)
    wait_until(lambda: os.listdir(f"/proc/{logged.pid}/task")[1:], "the first watch to begin")
    shown = background(SHAKEDOWN, "run", "--", *job, stderr=theirs, cwd=tmp_path)
    assert b"watching for hangs and growth" in os.read(ours, 200)
    (tmp_path / "go").touch()
    assert (shown.wait(60), logged.wait(60)) == (0, 0)
    assert "watching" not in (tmp_path / "log").read_text()


def test_a_lock_that_the_job_drops_is_free(tmp_path):
    job = "exec 9>&-; flock lock true"
    script = f"(flock 9; exec $SD run --timeout 60 --json r.json -- bash -c '{job}') 9>lock"
    assert shell(script, tmp_path).returncode == 0


def test_a_stream_that_the_job_closes_ends_and_one_for_the_report_does_not(tmp_path):
    job = "exec >&-; until [ -e ended ]; do sleep 0.01; done"
    watch = f"$SD hang --timeout 60 --json /dev/fd/7 -- sh -c '{job}' 7>r.json"
    shell(f"{watch} | (cat; touch ended)", tmp_path)
    assert report_in(tmp_path)["verdict"] == "clean"


def test_lines_stay_whole_in_a_pipe_that_is_shared(tmp_path):
    job = "import os, sys; [os.write(1, sys.argv[1].encode() * 99 + b'\\n') for _ in range(9000)]"
    (tmp_path / "job.py").write_text(job)
    watch = f"$SD run --mark ^trial -- {sys.executable} job.py"
    done = shell(f"({watch} a & {watch} b; wait) | (sleep 0.5; cat)", tmp_path)
    assert set(done.stdout.split()) == {"a" * 99, "b" * 99}


def test_a_kept_job_can_still_print_and_mark(tmp_path):
    job = 'until [ -e r.json ]; do sleep 0.05; done; "$0" mark && echo on'
    done = shell(f"{RUN} --keep --duration 0.2 -- sh -c '{job}' $SD", tmp_path)
    assert done.stdout == "on\n"


def test_a_report_that_nobody_reads_can_be_interrupted(background, tmp_path):
    words = ["run", "--mark", "^trial", "--duration", "0.3", "--json", tmp_path / "r.json"]
    streams = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    watch = background(SHAKEDOWN, *words, "--", "yes", **streams)
    wait_until((tmp_path / "r.json").exists, "the report's file")
    wait_until(lambda: watch.terminate() or watch.poll(), "shakedown to end")
