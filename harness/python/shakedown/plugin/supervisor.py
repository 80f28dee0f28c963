"""Without xdist: runs pytest again under a watch, and once more after each test that hangs."""

from __future__ import annotations

import contextlib
import os
import shlex
import signal
import subprocess
import sys
import threading
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import pytest

from shakedown.plugin import FOLDER_VARIABLE, journal
from shakedown.plugin.watches import Watches, describe

FORWARDED = (signal.SIGINT, signal.SIGQUIT, signal.SIGTERM, signal.SIGHUP)
FILE_OPTIONS = ("--shakedown-json", "--shakedown-html", "--shakedown-baseline")


def own_command(config: pytest.Config) -> list[str] | None:
    """This process's command line, unless it is some script's that calls pytest.main()."""
    main = Path(sys.argv[0])
    is_pytest = main.name in ("pytest", "py.test") or main.parent == Path(pytest.__file__).parent
    if not is_pytest or list(config.invocation_params.args) != sys.argv[1:]:
        return None
    with contextlib.suppress(OSError):
        words = Path("/proc/self/cmdline").read_bytes().split(b"\0")[1:-1]
        return [sys.executable, *map(os.fsdecode, words)]
    return None


def _attach_files(words: Iterable[str]) -> list[str]:
    rest = iter(words)
    return [f"{word}={next(rest, '')}" if word in FILE_OPTIONS else word for word in rest]


def restart_if_misread(command: list[str] | None) -> None:
    """pytest finds its rootdir before it knows our options, and takes the FILE of `--option FILE`
    for a test. If that is outside the project, the project's settings are lost."""
    added = shlex.split(os.environ.get("PYTEST_ADDOPTS", ""))
    if _attach_files(added) != added:
        os.environ["PYTEST_ADDOPTS"] = shlex.join(_attach_files(added))
    if command and _attach_files(added + command) != added + command:
        os.execv(command[0], _attach_files(command))


def equivalent_command(config: pytest.Config) -> list[str]:
    names = config.invocation_params.plugins or ()
    if not all(isinstance(name, str) for name in names):
        raise pytest.UsageError(
            "--shakedown runs the tests in a new process, which cannot be given plug-in objects\n"
            "  Name the plug-in's module instead, or move it into a conftest.py"
        )
    arguments = [*(f"-p{name}" for name in names), *map(str, config.invocation_params.args)]
    code = f"import sys; sys.path[:] = {sys.path!r}; import pytest; sys.exit(pytest.main())"
    return [sys.executable, "-c", code, *_attach_files(arguments)]


def _has_terminal() -> bool:
    with contextlib.suppress(OSError), open("/dev/tty", "rb", buffering=0) as terminal:
        return os.tcgetpgrp(terminal.fileno()) == os.getpgrp()
    return False


@contextlib.contextmanager
def _forwarding_signals(watch: subprocess.Popen[bytes], caught: list[int]) -> Iterator[None]:
    def forward(number: int, frame: object) -> None:
        caught.append(number)
        # A key sends its signal to the tests as well.
        if number not in (signal.SIGINT, signal.SIGQUIT) or not _has_terminal():
            watch.send_signal(number)

    is_main = threading.current_thread() is threading.main_thread()
    numbers = [n for n in FORWARDED if is_main and signal.getsignal(n) != signal.SIG_IGN]
    before = {number: signal.signal(number, forward) for number in numbers}
    try:
        yield
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)


def _describe_death(test: str, status: int, watches: Watches) -> str:
    end = f"exited with status {status}" if status >= 0 else f"was killed by signal {-status}"
    text = f"pytest {end} in {test!a}, and the later tests did not run"
    if "--leaks" in watches.options:
        text += "\n  Reruns take time, which a watchdog of the suite's own may not allow"
    return text


def _run_to_end(watches: Watches, command: list[str], directory: Path) -> int:
    environment = {**os.environ, FOLDER_VARIABLE: str(watches.folder)}
    caught: list[int] = []
    while True:
        finished_before = journal.count_finished(watches.folder)
        watch = subprocess.Popen(
            watches.command("main") + command, env=environment, cwd=directory, close_fds=False
        )
        with _forwarding_signals(watch, caught):
            watch.wait()
        report = watches.take_report("main")
        if "stuck" not in report:
            if "wait_status" not in report:
                print("shakedown: the watch ended before the tests did", file=sys.stderr)
                return int(pytest.ExitCode.INTERNAL_ERROR)
            status = os.waitstatus_to_exitcode(report["wait_status"])
            if test := journal.running_test(watches.folder):
                print(f"\nshakedown: {_describe_death(test, status, watches)}")
            return status if status >= 0 else 128 - status
        stuck = report["stuck"]
        if not journal.fail_running_test(watches.folder, stuck, describe(stuck)):
            print(f"\nshakedown: pytest is stuck outside any test: {describe(stuck)}")
            return int(pytest.ExitCode.TESTS_FAILED)
        if caught or journal.count_finished(watches.folder) == finished_before:
            return int(pytest.ExitCode.INTERRUPTED)


def run(config: pytest.Config, options: Any, command: list[str]) -> int:
    """pytest's exit status."""
    with contextlib.closing(Watches(config, options)) as watches:
        status = _run_to_end(watches, command, config.invocation_params.dir)
        for line in watches.remarks([]):
            print(f"shakedown: {line}")
        watches.write_outputs(status, [])
        return status
