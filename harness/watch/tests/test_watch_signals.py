"""Each signal reaches a watched job once, and it starts with the dispositions it would alone."""

import fcntl
import os
import pty
import signal
import subprocess
import sys
import termios
import time

import pytest
from sdtest import SHAKEDOWN, own_processes
from watchtest import WATCHES, python

# Prints the signals that it gets, up to one that is sent last and passed on in its turn.
COUNTER = """
import os, signal, sys
if sys.argv[1:]: os.setsid()
signal.pthread_sigmask(signal.SIG_BLOCK, signal.valid_signals())
print("ready", flush=True)
while (number := signal.sigwait(signal.valid_signals())) != signal.SIGRTMAX:
    print(number, flush=True)
"""


def to_process(pid, number):
    os.kill(pid, number)


def to_group(pid, number):
    os.killpg(pid, number)


def to_every_process(pid, number):
    for member in sorted(own_processes(), reverse=True):
        os.kill(member, number)


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGUSR1, signal.SIGRTMIN])
@pytest.mark.parametrize(
    ("send", "own_session"),
    [(to_process, []), (to_group, []), (to_every_process, []), (to_group, ["setsid"])],
)
def test_a_signal_arrives_once(background, number, send, own_session):
    job = [*python(COUNTER), *own_session]
    watch = background(SHAKEDOWN, "run", "--", *job, stdout=subprocess.PIPE)
    assert watch.stdout.readline() == b"ready\n"
    for _ in range(2):
        send(watch.pid, number)
        assert int(watch.stdout.readline()) == number
    watch.send_signal(signal.SIGRTMAX)
    assert watch.communicate(timeout=60)[0] == b""


def test_every_signal_that_can_be_meant_for_the_job_is_passed_on(background):
    watch = background(SHAKEDOWN, "run", "--", *python(COUNTER), stdout=subprocess.PIPE)
    assert watch.stdout.readline() == b"ready\n"
    names = "QUIT TRAP ABRT PIPE ALRM URG XCPU XFSZ VTALRM PROF WINCH IO PWR SYS"
    for name in names.split():
        watch.send_signal(signal.Signals["SIG" + name])
        assert signal.Signals(int(watch.stdout.readline())).name == "SIG" + name


@pytest.mark.parametrize("event", ["Ctrl-C", "hang-up"])
def test_a_signal_from_the_terminal_arrives_once(background, event):
    ours, theirs = pty.openpty()
    watch = background(
        *[SHAKEDOWN, "run", "--", *python(COUNTER)],
        stdin=theirs,
        stdout=subprocess.PIPE,
        preexec_fn=lambda: fcntl.ioctl(0, termios.TIOCSCTTY, 0),
    )
    assert watch.stdout.readline() == b"ready\n"
    if event == "Ctrl-C":
        os.write(ours, b"\x03")
    else:
        os.close(ours)  # which signals the session's leader alone
    assert int(watch.stdout.readline()) == (signal.SIGINT if event == "Ctrl-C" else signal.SIGHUP)
    watch.send_signal(signal.SIGRTMAX)
    assert watch.communicate(timeout=60)[0] == b""


@pytest.mark.parametrize("send", [to_process, to_group])
def test_a_blocked_signal_arrives_once_whenever_it_is_sent(background, send):
    def block():
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGRTMIN, signal.SIGRTMAX])

    job = [sys.executable, "-S", "-c", COUNTER]
    for step in range(12):
        watch = background(SHAKEDOWN, "hang", "--", *job, stdout=subprocess.PIPE, preexec_fn=block)
        time.sleep(step * 0.0005)  # no event to wait for: every moment must do
        send(watch.pid, signal.SIGRTMIN)  # these queue, so a second would show
        watch.send_signal(signal.SIGRTMAX)
        assert watch.communicate(timeout=60)[0].split() == [b"ready", b"%d" % signal.SIGRTMIN]


@pytest.mark.parametrize("send", [to_process, to_group])
@pytest.mark.parametrize("watch", WATCHES.values(), ids=WATCHES)
def test_a_signal_during_start_up_is_not_lost(background, watch, send):
    for step in range(20):
        started = background(SHAKEDOWN, *watch, "--", "sleep", "600", stderr=subprocess.DEVNULL)
        time.sleep(step * 0.0005)  # no event to wait for: every moment must do
        send(started.pid, signal.SIGTERM)
        assert started.wait(60) != 0


@pytest.mark.parametrize("watch", WATCHES.values(), ids=WATCHES)
def test_dispositions_and_the_mask_are_inherited(watch):
    def state(*prefix):
        launcher = python(
            "import os, sys; from signal import *\n"
            "for number in SIGPIPE, SIGCHLD, SIGINT, SIGHUP: signal(number, SIG_IGN)\n"
            "pthread_sigmask(SIG_BLOCK, [SIGUSR2, SIGALRM])\n"
            "os.execvp(sys.argv[1], sys.argv[1:])"
        )
        job = ["grep", "-E", "^Sig(Ign|Blk)", "/proc/self/status"]
        # posix_spawn also leaves the C library's own two signals ignored.
        command = [*launcher, *prefix, *job]
        return subprocess.run(command, stdout=subprocess.PIPE, close_fds=False, timeout=60).stdout

    assert b"SigIgn" in state()
    assert state(SHAKEDOWN, *watch, "--") == state()
