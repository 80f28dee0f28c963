"""What the benchmarks share: where the programs are, running them, and printing figures.

A figure from a program that crashed is worthless, so every way to run one here checks its end.
"""

from __future__ import annotations

import contextlib
import os
import shlex
import signal
import subprocess
from collections.abc import Container, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[2]
PREFIX = Path(os.environ.get("SHAKEDOWN_PREFIX", ROOT / "build" / "dev")).resolve()
SHAKEDOWN = PREFIX / "bin" / "shakedown"
MRT = PREFIX / "bin" / "mrt"


def words(*command: object) -> list[str]:
    return [str(word) for word in command]


def check_status(command: Iterable[object], status: int, expected: Container[int] = (0,)) -> None:
    """Ends the benchmark unless the status, as subprocess gives it, is an expected one."""
    if status not in expected:
        end = f"was killed by signal {-status}" if status < 0 else f"exited with {status}"
        raise SystemExit(f"no figures: {shlex.join(words(*command))} {end}")


def run(*command: object, expected: Container[int] = (0,), **popen: Any) -> str:
    """The standard output of a command. Its standard error is shown only if it fails."""
    done = subprocess.run(words(*command), capture_output=True, errors="replace", **popen)
    if done.returncode not in expected:
        os.write(2, done.stderr[-4000:].encode())
    check_status(command, done.returncode, expected)
    return str(done.stdout)


@contextlib.contextmanager
def daemon(*command: object) -> Iterator[subprocess.Popen[str]]:
    """Runs a server or the like, which must still be running at the end. Both of its outputs go to
    its `stdout`, a pipe."""
    pipe: dict[str, Any] = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    with subprocess.Popen(words(*command), text=True, start_new_session=True, **pipe) as process:
        try:
            yield process
            if (status := process.poll()) is not None:
                check_status(command, status, expected=())
        finally:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)


@contextlib.contextmanager
def listening(*command: object) -> Iterator[int]:
    """A daemon whose first line ends with the port that it took."""
    with daemon(*command) as process:
        assert process.stdout
        yield int(process.stdout.readline().rsplit(":", 1)[1])


def print_section(
    title: str, method: str, columns: Sequence[str], rows: Iterable[Sequence[object]]
) -> None:
    """Prints one section of docs/figures.md."""
    print(f"## {title}\n\n{method}\n")
    print("| " + " | ".join(columns) + " |")
    print("|" + "---|" * len(columns))
    for row in rows:
        print("| " + " | ".join(str(cell) for cell in row) + " |", flush=True)
    print()
