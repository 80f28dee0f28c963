"""Runs a bare engine on one target, with the options of a campaign, until its first find."""

from __future__ import annotations

import contextlib
import os
import re
import shutil
import signal
import subprocess
import tempfile
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from common import ROOT, run, words

HERE = Path(__file__).parent
JOBS = len(os.sched_getaffinity(0))
PATIENCE_S = 120  # for an engine that neither ends nor finds anything
# The thread that watches memory may hold a lock of ASan's when a target forks.
MEMORY = ["-rss_limit_mb=0", "-malloc_limit_mb=2048"]
# The options that a campaign uses.
SANITIZERS = {
    "ASAN_OPTIONS": "malloc_context_size=4:quarantine_size_mb=8:abort_on_error=1:symbolize=0",
    "LSAN_OPTIONS": "symbolize=0:leak_check_at_exit=0",
    "UBSAN_OPTIONS": "symbolize=0",
}
AFL_SETTINGS = {
    f"AFL_{setting}": "1"
    for setting in ("NO_UI", "NO_AFFINITY", "SKIP_CPUFREQ", "I_DONT_CARE_ABOUT_MISSING_CRASHES")
    + ("FAST_CAL", "DISABLE_TRIM")
}


@dataclass(frozen=True)
class Target:
    program: Path
    is_sequence: bool
    uses_device: bool
    bytes_max: int

    @classmethod
    def describe(cls, program: Path) -> Target:
        env = os.environ | {"SHAKEDOWN_FUZZ_DESCRIBE": "1"}
        said = subprocess.run([program], env=env, capture_output=True, text=True, check=True)
        is_sequence, uses_device, bytes_max = map(
            int, said.stderr.split("fuzz target: ")[1].split()[:3]
        )
        return cls(program, bool(is_sequence), bool(uses_device), bytes_max)

    def corpora(self, pattern: str) -> list[Path]:
        return sorted((ROOT / "corpora" / "fuzz" / self.program.name).glob(pattern))


@dataclass(frozen=True)
class Outcome:
    find: bytes | None = None
    executions: int = 0  # up to the find
    status: int = 0
    output: str = ""


def build_blind(folder: Path) -> dict[str, str]:
    """The environment in which libFuzzer makes nothing but random bytes."""
    run("cc", "-O2", "-shared", "-fPIC", HERE / "blind.c", "-o", folder / "blind.so")
    return {"LD_PRELOAD": str(folder / "blind.so")}


def end_processes(tmpdir: str) -> None:
    """Ends what an engine left. AFL++'s targets leave its session, but all inherit its TMPDIR."""
    setting = os.fsencode(f"TMPDIR={tmpdir}")
    for pid in filter(str.isdigit, os.listdir("/proc")):
        with contextlib.suppress(OSError):
            if setting in Path("/proc", pid, "environ").read_bytes():
                os.kill(int(pid), signal.SIGKILL)


def run_engine(
    command: Sequence[object],
    folder: Path,
    env: Mapping[str, str],
    is_done: Callable[[], object] = bool,
) -> tuple[int, str]:
    """Its exit status and its output. It works in `folder`, which is its TMPDIR's parent too."""
    (folder / "tmp").mkdir()
    env = {**os.environ, **SANITIZERS, "TMPDIR": str(folder.resolve() / "tmp"), **env}
    end = time.monotonic() + PATIENCE_S
    with (
        (folder / "output").open("w") as output,
        subprocess.Popen(
            words(*command),
            cwd=folder,
            env=env,
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            start_new_session=True,
        ) as engine,
    ):
        try:
            while engine.poll() is None and time.monotonic() < end:
                if is_done():
                    engine.send_signal(signal.SIGINT)  # AFL++ then frees its shared memory
                time.sleep(0.01)
        finally:
            end_processes(env["TMPDIR"])
    return engine.returncode, (folder / "output").read_text(errors="replace")


def libfuzzer(
    target: Target, inputs: Sequence[Path], env: Mapping[str, str], *options: str
) -> Outcome:
    """`inputs` are the folders to start from."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "grown").mkdir()
        command = [target.program, f"-max_len={target.bytes_max}", "-len_control=0"]
        command += ["-exact_artifact_path=find", "-print_final_stats=1", "-print_funcs=0", *MEMORY]
        command += ["-entropic=0"] if target.is_sequence else []
        command += [f"-dict={path}" for path in target.corpora("dictionary")]
        status, output = run_engine([*command, *options, "grown", *inputs], folder, env)
        find = (folder / "find").read_bytes() if (folder / "find").exists() else None
        counts = re.findall(r"number_of_executed_units: (\d+)", output)
        return Outcome(find, int(counts[0]) if counts else 0, status, output)


def afl(target: Target, inputs: Path, env: Mapping[str, str], *options: str) -> Outcome:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)

        def list_finds() -> list[tuple[int, Path]]:
            paths = folder.glob("out/default/[ch][ra][an]*/id:*")  # crashes and hangs
            return sorted((int(re.findall(r"execs:(\d+)", path.name)[0]), path) for path in paths)

        shutil.copytree(inputs, folder / "in")
        command = ["afl-fuzz", "-iin", "-oout", "-c0", f"-G{target.bytes_max}", *options]
        command += [f"-x{path}" for path in target.corpora("dictionary")]
        status, output = run_engine(
            [*command, "--", target.program], folder, {**AFL_SETTINGS, **env}, list_finds
        )
        for executions, path in list_finds():
            return Outcome(path.read_bytes(), executions, status, output)
        return Outcome(None, 0, status, output)


def passes(target: Target, find: bytes, env: Mapping[str, str], timeout_s: int = 60) -> bool:
    """Whether a target for libFuzzer runs the input without a failure."""
    with tempfile.TemporaryDirectory() as name:
        Path(name, "input").write_bytes(find)
        command = [target.program, f"-timeout={timeout_s}", *MEMORY, "input"]
        return run_engine(command, Path(name), env)[0] == 0
