"""Both corpora on each system of the table in docs/limits.md. ci/systems runs this file."""

import subprocess
import tempfile
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import hangtest
import leaktest
import pytest
from cases import CASES, read_outcome
from guest import run_in_guest
from roots import CACHE, LIBRARIES, make_root, unpack_wheel

# One case for each thing that is asked of the kernel, and its healthy look-alike. No Python.
GUEST_PART = [
    "result_cache.c",
    "join_ring.c",
    "record_store.c",
    "slow_lock_holders.c",
    "kernel_pool.c",
    "stream_fence.c",
    "fatal_alarm.c",
    "timerfd_wakes.c",
    "builder_output.c",
    "rpc_upload.c",
    "unix_session.c",
    "receive_timeout.c",
    "unraised_event.c",
    "runner_control.c",
    "undisturbed_calls.c",
    "stale_marker.c",
    "marker_goes_away.c",
    "heap.c-calloc",
    "handles.c-eventfd",
    "handles.c-mkstemp",
    "workers.c-killed-at-end",
    "workers.c-spawned-zombie",
]
# Under Yama's scope 2 all waits look alike, so fewer tell as much.
BLIND_PART = [
    "result_cache.c",
    "slow_lock_holders.c",
    "stream_fence.c",
    "fatal_alarm.c",
    "heap.c-calloc",
    "handles.c-eventfd",
    "workers.c-spawned-zombie",
]

# Without pidfd_getfd, a write to a socket may have a timeout for all that can be seen.
SOCKET_WRITERS = {"both_write.c", "tcp_both_write.c", "threads_write_both_ways.c"}


@dataclass(frozen=True)
class System:
    name: str
    glibc: str
    filtered: bool = False
    linux: str = ""  # of a guest
    yama: int = 0

    def runs(self, case):
        part = BLIND_PART if self.yama == 2 else GUEST_PART
        # The filter refuses nothing that `leak` needs.
        runs_all = not self.linux and not (self.filtered and case.tool == "leak")
        return runs_all or case.name.removesuffix("-cured") in part

    def hides_waits(self, case):
        return self.yama == 2 and case.tool == "hang"

    def row(self, case):
        weaker = self.filtered and case.name in SOCKET_WRITERS
        return {**case.row, "certainty": "suspected"} if weaker else case.row

    def timeout_s(self, case):
        if self.hides_waits(case) and not case.is_healthy:
            return 6
        if self.row(case).get("certainty") == "suspected":
            return 15 if self.linux else 8
        return hangtest.TIMEOUT_S


SYSTEMS = [
    *(System(f"glibc-{glibc}", glibc) for glibc in ("2.28", "2.31", "2.36", "2.41", "2.43")),
    System("docker", "2.36", filtered=True),
    *(
        System(f"linux-{linux}-yama-{yama}", glibc, linux=linux, yama=yama)
        for linux, glibc in (("5.10", "2.31"), ("6.1", "2.36"))
        for yama in (1, 2)
    ),
]


def run_on_host(command, stage):
    folder = Path(tempfile.mkdtemp(dir=stage))
    environment = {
        "PATH": f"/usr/bin:/bin:{LIBRARIES}/bin",
        "TMPDIR": tempfile.mkdtemp(dir=stage),
        "POCL_CACHE_DIR": str(CACHE / "pocl"),
    }
    quiet = {"stdin": subprocess.DEVNULL, "stdout": subprocess.DEVNULL}
    with (stage / f"{folder.name}.stderr").open("w") as stderr:
        done = subprocess.run(
            command, cwd=folder, env=environment, stderr=stderr, timeout=300, **quiet
        )
    Path(stderr.name).rename(folder / "stderr")
    return read_outcome(folder, done.returncode)


@pytest.fixture(scope="module")
def runs(request):
    """Starts all the selected cases, and gives a function that waits for one's outcome."""
    wanted = {}
    for item in request.session.items:
        wanted.setdefault(item.callspec.params["system"], []).append(item.callspec.params["case"])
    with (
        tempfile.TemporaryDirectory(dir="/tmp") as made,
        # Most hangs sleep, while most leaks compute.
        ThreadPoolExecutor(12) as hangs,
        ThreadPoolExecutor(2) as leaks,
        ThreadPoolExecutor(1) as guests,
    ):
        stage = Path(made)
        prefix = unpack_wheel(stage / "wheel")
        refuse = hangtest.build("refuse.c", stage)
        futures = {}
        for system, cases in wanted.items():
            root = stage / system.name
            root.mkdir()
            try:
                make_root(root, system.glibc, prefix, cases)
            except (OSError, subprocess.CalledProcessError) as error:
                pytest.exit(f"cannot set up {system.name}: {error}", 3)
            if system.linux:
                folder = Path(tempfile.mkdtemp(dir=stage))
                futures[system] = guests.submit(run_in_guest, folder, system, root, cases)
                continue
            for case in cases:
                command = case.command(root, system.timeout_s(case))
                command = [*refuse, "docker", *command] if system.filtered else command
                pool = hangs if case.tool == "hang" else leaks
                futures[system, case] = pool.submit(run_on_host, command, stage)

        def outcome(system, case):
            return (
                futures[system].result()[case] if system.linux else futures[system, case].result()
            )

        yield outcome
        for future in futures.values():
            future.cancel()


@pytest.mark.parametrize(
    ("system", "case"),
    [
        pytest.param(system, case, id=f"{system.name}-{case.tool}-{case.name}")
        for system in SYSTEMS
        for case in CASES
        if system.runs(case)
    ],
)
def test_verdict(runs, record_property, system, case):
    record_property("run", f"{system.name}, {case.tool}")
    outcome = runs(system, case)
    print(outcome.stderr)
    if case.tool == "leak":
        leaktest.check(outcome, case.row)
    elif system.hides_waits(case) and not case.is_healthy:
        assert outcome.status == 1
        assert {finding["certainty"] for finding in outcome.errors} <= {"suspected", "likely"}
        assert "ptrace_scope is 2" in hangtest.text_of(outcome)
    else:
        hangtest.check(outcome, system.row(case))
        assert "unfamiliar" not in hangtest.text_of(outcome)
