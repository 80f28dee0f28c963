"""When it cannot see, it says so, gives what it has, ends nothing early and never says clean."""

import json
import os
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest
from hangtest import CASES, TIMEOUT_S, build, check, text_of
from sdtest import SHAKEDOWN, Outcome, functions


@pytest.fixture
def refused(tmp_path):
    """Runs `shakedown hang` under a seccomp filter."""
    launcher = build("refuse.c", tmp_path)

    def run(what, *words):
        report = tmp_path / "report.json"
        command = [*launcher, what, SHAKEDOWN, "hang", "--json", report, *map(str, words)]
        done = subprocess.run(command, capture_output=True, text=True, cwd=tmp_path, timeout=180)
        print(done.stderr)
        return Outcome(done.returncode, done.stdout, done.stderr, json.loads(report.read_text()))

    return run


def test_without_ptrace_a_deadlock_is_still_proven(refused, tmp_path):
    [finding] = refused("ptrace", "--", *build("result_cache.c", tmp_path)).errors
    assert (finding["kind"], finding["certainty"]) == ("lock-cycle", "proven")
    assert {"insert_result", "summarize"} <= functions(finding)


def test_without_ptrace_a_spinner_is_inconclusive(refused, background, tmp_path):
    job = background(*build("stream_fence.c", tmp_path))
    outcome = refused("ptrace", "--stall", "1", "--pid", job.pid)
    assert outcome.status == 3
    assert "SYS_PTRACE" in text_of(outcome)


def test_without_ptrace_a_socket_timeout_is_assumed(refused, tmp_path):
    outcome = refused("ptrace", "--stall", "0.5", "--", *build("receive_timeout.c", tmp_path))
    assert outcome.status == 0


@pytest.mark.parametrize("name", ["unix_session.c", "receive_timeout.c"])
def test_without_pidfd_getfd_a_readers_timeout_is_still_known(refused, tmp_path, name):
    options = ["--stall", "1", "--timeout", TIMEOUT_S]
    check(refused("docker", *options, "--", *build(name, tmp_path)), CASES[name])


def test_without_pidfd_getfd_a_writers_timeout_is_assumed_and_said(refused, background, tmp_path):
    job = background(*build("both_write.c", tmp_path))
    outcome = refused("ptrace", "--stall", "1", "--pid", job.pid)
    assert outcome.status == 3
    assert "so it counts as having one: pidfd_getfd" in text_of(outcome)


def test_a_kernel_that_shows_no_system_calls_is_named(shakedown, background, tmp_path):
    [library] = build("no_syscall_file.c", tmp_path, "-shared", "-fPIC")
    job = background(*build("result_cache.c", tmp_path))
    environment = {**os.environ, "LD_PRELOAD": library, "ASAN_OPTIONS": "verify_asan_link_order=0"}
    outcome = shakedown("hang", "--stall", "1", "--pid", job.pid, env=environment)
    assert outcome.status == 3
    assert "gVisor" in text_of(outcome) and "CAP_SYS_PTRACE" not in text_of(outcome)


def test_without_sock_diag_sockets_are_inconclusive(refused, background, tmp_path):
    job = background(*build("rpc_upload.c", tmp_path))
    outcome = refused("netlink", "--stall", "1", "--pid", job.pid)
    assert outcome.status == 3
    assert "sock_diag" in text_of(outcome)


def test_a_process_that_is_not_dumpable_is_never_clean():
    job = "import ctypes, os; ctypes.CDLL(None).prctl(4, 0); os.read(os.pipe()[0], 1)"
    with tempfile.TemporaryDirectory(dir="/tmp") as stage:
        Path(stage).chmod(0o755)
        command = [shutil.copy(SHAKEDOWN, stage), "hang", "--stall", "0.3", "--timeout", "2"]
        done = subprocess.run(
            [*command, "--", "/usr/bin/python3", "-c", job],
            user=65534 if os.getuid() == 0 else None,
            cwd=stage,
            capture_output=True,
            text=True,
            timeout=180,
        )
    assert done.returncode == 1
    assert "timeout" in done.stderr
    assert "is not dumpable" in " ".join(done.stderr.split())


def test_uninterruptible_sleep_is_inconclusive(shakedown, background, tmp_path):
    job = background(*build("vfork_parent.c", tmp_path))
    outcome = shakedown("hang", "--stall", "2", "--pid", job.pid)
    assert outcome.status == 3
    assert "uninterruptible sleep" in text_of(outcome)


def test_stripped_code_gets_its_verdict_and_a_remedy(shakedown, tmp_path):
    outcome = shakedown("hang", "--", *build("result_cache.c", tmp_path, "-s"))
    assert outcome.kinds == ["lock-cycle"]
    assert "is stripped" in text_of(outcome)


def test_an_unfamiliar_libc_gets_its_verdict_and_a_note(shakedown, tmp_path):
    outcome = shakedown("hang", "--", *build("kernel_pool.c", tmp_path, "-static"))
    assert outcome.kinds == ["fork-lost-threads"]
    assert "unfamiliar" in text_of(outcome)


def test_an_unfamiliar_libc_is_named_without_a_fork_too(shakedown, tmp_path):
    outcome = shakedown(
        "hang",
        "--stall",
        "0.5",
        "--timeout",
        "3",
        "--",
        *build("stdio_ring.c", tmp_path, "-static"),
    )
    assert "some locks and joins have no known owner" in text_of(outcome)


def test_a_process_that_proc_hides_is_named_and_never_clean():
    job = "import ctypes, time; ctypes.CDLL(None).prctl(4, 0); time.sleep(1.5)"
    hide = 'mount -t proc -o hidepid=2 proc /proc || exit 77; exec setpriv "$@"'
    with tempfile.TemporaryDirectory(dir="/tmp") as stage:
        Path(stage).chmod(0o755)
        as_nobody = ["--reuid=65534", "--regid=65534", "--clear-groups"]
        watch = [shutil.copy(SHAKEDOWN, stage), "hang", "--", "/usr/bin/python3", "-c", job]
        if subprocess.run(["unshare", "--mount", "true"], capture_output=True).returncode:
            pytest.skip("/proc cannot be mounted here")
        command = ["unshare", "--mount", "sh", "-c", hide, "sh", *as_nobody, *watch]
        done = subprocess.run(command, cwd=stage, capture_output=True, text=True, timeout=180)
    if done.returncode == 77:
        pytest.skip("/proc cannot be mounted here")
    assert done.returncode == 3
    assert "was not watched for hangs, since /proc hides it" in " ".join(done.stderr.split())
