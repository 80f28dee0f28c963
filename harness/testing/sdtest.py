"""The pytest plug-in of the whole-program tests: where the programs are, and how to run them."""

from __future__ import annotations

import contextlib
import json
import os
import resource
import signal
import socket
import subprocess
import sys
import time
import uuid
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

import pytest

pytest.register_assert_rewrite("hangtest", "leaktest")

T = TypeVar("T")

ROOT = Path(__file__).resolve().parents[2]
# A build folder is laid out as an installation, so this may name either.
PREFIX = Path(os.environ.get("SHAKEDOWN_PREFIX", ROOT / "build" / "dev")).resolve()
SHAKEDOWN = PREFIX / "bin" / "shakedown"
MRT = PREFIX / "bin" / "mrt"
LIBEXEC = PREFIX / "libexec" / "shakedown"
OWNER_VARIABLE = "SD_TEST_OWNER"


@dataclass
class Outcome:
    status: int
    stdout: str
    stderr: str
    report: dict[str, Any]

    @property
    def errors(self) -> list[dict[str, Any]]:
        return [f for f in self.report.get("findings", []) if f["level"] == "error"]

    @property
    def kinds(self) -> list[str]:
        return sorted(f["kind"] for f in self.errors)


def functions(finding: dict[str, Any]) -> set[str]:
    """The function names on a finding's stacks."""
    frames = (frame for stack in finding["stacks"] for frame in stack["frames"])
    return {(frame.get("function") or "").split(".")[0] for frame in frames}


def free_port() -> int:
    with socket.socket() as listener:
        listener.bind(("127.0.0.1", 0))
        return int(listener.getsockname()[1])


def is_listening(port: int) -> bool:
    """Looks without connecting, since a server may count a connection as a client."""
    rows = (line.split() for line in Path("/proc/net/tcp").read_text().splitlines()[1:])
    return any(row[1].endswith(f":{port:04X}") and row[3] == "0A" for row in rows)


def wait_until(condition: Callable[[], T], what: str, patience_s: float = 60) -> T:
    """Polls until the condition gives something true, and returns that."""
    end = time.monotonic() + patience_s
    while not (result := condition()):
        assert time.monotonic() < end, f"gave up waiting for {what}"
        time.sleep(0.01)
    return result


def own_processes() -> dict[int, str]:
    """The command lines of the live processes that descend from the running test, by pid."""
    mark = f"{OWNER_VARIABLE}={os.environ[OWNER_VARIABLE]}".encode()
    found = {}
    for folder in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError):
            if mark in (folder / "environ").read_bytes().split(b"\0"):
                words = (folder / "cmdline").read_bytes().replace(b"\0", b" ")
                found[int(folder.name)] = words.decode(errors="replace")
    return found


@pytest.fixture(autouse=True)
def sandbox(
    tmp_path_factory: pytest.TempPathFactory, monkeypatch: pytest.MonkeyPatch
) -> Iterator[Path]:
    """Gives each test its own TMPDIR, and fails the test that leaves a process behind."""
    temporary = tmp_path_factory.mktemp("tmp")
    monkeypatch.setenv("TMPDIR", str(temporary))
    monkeypatch.setenv(OWNER_VARIABLE, uuid.uuid4().hex)
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    yield temporary
    end = time.monotonic() + 10
    while (left := own_processes()) and time.monotonic() < end:
        time.sleep(0.02)
    for pid in left:
        with contextlib.suppress(ProcessLookupError):
            os.kill(pid, signal.SIGKILL)
    assert not left, "processes were left behind"


@pytest.fixture
def shakedown(tmp_path: Path) -> Callable[..., Outcome]:
    """Runs `shakedown ARGUMENT...` in the test's folder, and reads its JSON report."""

    def run(*arguments: object, timeout: float = 180, **popen: Any) -> Outcome:
        words = [str(word) for word in arguments]
        report = tmp_path / f"report-{uuid.uuid4().hex}.json"
        at = words.index("--") if "--" in words else len(words)
        words[at:at] = ["--json", str(report)]
        popen.setdefault("cwd", tmp_path)
        if "input" not in popen:
            popen.setdefault("stdin", subprocess.DEVNULL)
        done = subprocess.run(
            [SHAKEDOWN, *words], capture_output=True, errors="replace", timeout=timeout, **popen
        )
        print(done.stderr, file=sys.stderr)
        parsed = json.loads(report.read_text()) if report.exists() else {}
        return Outcome(done.returncode, done.stdout, done.stderr, parsed)

    return run


@pytest.fixture
def crowd() -> Iterator[Callable[..., list[socket.socket]]]:
    """Makes many connections to a loopback port. Each sends one of `openings`, and stays open."""
    limits = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (limits[1], limits[1]))
    with contextlib.ExitStack() as stack:

        def connect(port: int, count: int, openings: list[bytes]) -> list[socket.socket]:
            made = []
            for index in range(count):
                made.append(stack.enter_context(socket.create_connection(("127.0.0.1", port), 60)))
                made[-1].sendall(openings[index % len(openings)])
            return made

        yield connect
    resource.setrlimit(resource.RLIMIT_NOFILE, limits)


@pytest.fixture(scope="session")
def field_python() -> Path:
    """A Python with the real libraries of ci/requirements-field.txt, for nightly tests."""
    python = ROOT / ".venv-field" / "bin" / "python"
    assert python.exists(), "run ci/setup --nightly"
    return python


@pytest.fixture(scope="session")
def pythons() -> dict[str, Path]:
    """An interpreter of each supported version, such as "3.9" and "3.14t", for nightly tests."""
    found = {path.parents[1].name: path for path in sorted(ROOT.glob(".pythons/3.*/bin/python"))}
    assert found, "run ci/setup --nightly"
    return found


@pytest.fixture
def background(sandbox: Path) -> Iterator[Callable[..., subprocess.Popen[Any]]]:
    """Starts a server or the like. Its whole process group is killed when the test ends."""
    started: list[subprocess.Popen[Any]] = []

    def start(*argv: object, **popen: Any) -> subprocess.Popen[Any]:
        popen.setdefault("stdin", subprocess.DEVNULL)
        started.append(subprocess.Popen([str(a) for a in argv], start_new_session=True, **popen))
        return started[-1]

    yield start
    for process in started:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()
