"""The reader of Python's frames, against each interpreter's own headers and tracebacks."""

import json
import os
import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest
from sdtest import ROOT

PROGRAMS = ROOT / "corpora" / "python"
READER = ROOT / "harness" / "process" / "python"
VERSIONS = ["3.9", "3.10", "3.11", "3.12", "3.13", "3.14", "3.14t"]


def check_from_inside(python, folder):
    ask = "import sysconfig; print(sysconfig.get_config_var('INCLUDEPY'))"
    headers = Path(subprocess.check_output([python, "-c", ask], text=True).strip())
    includes = [ROOT / "harness", headers, headers / "internal", headers / "internal" / "mimalloc"]
    sources = [PROGRAMS / "layout.c", READER / "layout.c", READER / "frames.c"]
    library = folder / "reader.so"
    flags = [f"-I{path}" for path in includes]
    subprocess.run(["cc", "-shared", "-fPIC", *flags, *sources, "-o", library], check=True)
    subprocess.run([python, PROGRAMS / "inside.py", library], check=True)


def test_layout_lines_and_names_agree_with_the_interpreter(tmp_path):
    check_from_inside(sys.executable, tmp_path)


@pytest.mark.nightly
@pytest.mark.parametrize("version", VERSIONS)
def test_they_agree_with_every_version(version, pythons, tmp_path):
    check_from_inside(pythons[version], tmp_path)


def frames_by_thread(shakedown, folder, *command, path=None):
    """What the job printed, the notes, and the frames that `hang` read, without py-spy."""
    snapshot = folder / "snapshot.json"
    environment = {**os.environ, "PATH": str(path or folder)}
    options = ["--stall", 1, "--timeout", 60, "--save-snapshot", snapshot]
    outcome = shakedown("hang", *options, "--", *command, env=environment)
    assert outcome.status == 1
    threads = (t for p in json.loads(snapshot.read_text())["processes"] for t in p["threads"])
    return outcome, {t["tid"]: t["stack"]["frames"] for t in threads}


def check_from_outside(shakedown, python, folder):
    outcome, read = frames_by_thread(shakedown, folder, python, PROGRAMS / "stuck.py")
    assert "Python frames" not in outcome.stderr
    said = dict(json.loads(line) for line in outcome.stdout.splitlines())
    assert len(said) == 4
    for tid, callers in said.items():
        ours = [[f["function"], f["line"]] for f in read[tid] if f.get("python")]
        assert ours[: len(callers) + 1] == [["待つ", 19], *callers]
        assert ours[-1][0] in ("<module>", "_bootstrap")
        assert len(ours) < 100
    assert any(f.get("function") == "in_recursion" for frames in read.values() for f in frames)


def test_hang_reads_every_thread_as_python_does(shakedown, tmp_path):
    check_from_outside(shakedown, sys.executable, tmp_path)


@pytest.mark.nightly
@pytest.mark.parametrize("version", VERSIONS)
def test_hang_reads_every_version(version, pythons, shakedown, tmp_path):
    check_from_outside(shakedown, pythons[version], tmp_path)


@pytest.mark.nightly
@pytest.mark.parametrize("version", [v for v in VERSIONS if not v.endswith("t")])
def test_the_holder_of_the_gil_closes_a_ring(version, pythons, shakedown):
    job = [pythons[version], ROOT / "corpora" / "hang" / "gil_ring.py"]
    assert shakedown("hang", "--stall", 1, "--timeout", 5, "--", *job).kinds == ["lock-cycle"]


@pytest.mark.nightly
def test_each_line_has_one_fingerprint_in_every_version(pythons, shakedown, tmp_path):
    def fingerprint(version, line):
        script = tmp_path / version / "tune.py"
        script.parent.mkdir(exist_ok=True)
        script.write_text("\n" * VERSIONS.index(version) + TWO_HANGS)
        job = [pythons[version], script, line]
        [finding] = shakedown("hang", "--stall", 1, "--timeout", 60, "--", *job).errors
        return finding["fingerprint"]

    first, second = ({fingerprint(version, line) for version in VERSIONS} for line in "12")
    assert len(first) == len(second) == 1
    assert first != second


TWO_HANGS = """
import sys, threading
if sys.argv[1] == "1":
    [threading.Event().wait() for _ in "a"]
[threading.Event().wait() for _ in "a"]
"""


def embed(folder, *options):
    """Builds a program with the interpreter inside, which is to be given a script."""
    config = sysconfig.get_config_vars()
    program = folder / "embedder"
    flags = [f"-I{config['INCLUDEPY']}", f"-L{config['LIBDIR']}", f"-Wl,-rpath,{config['LIBDIR']}"]
    library = f"-lpython{config['LDVERSION']}"
    command = ["cc", "-g", *flags, *options, PROGRAMS / "embedder.c", library, "-o", program]
    subprocess.run(command, check=True)
    return program


CALLS_BACK = """
import ctypes, threading
def inner():
    threading.Event().wait()
def outer():
    ctypes.CDLL(None).call_back(ctypes.CFUNCTYPE(None)(inner))
outer()
"""


def test_native_frames_lie_between_those_of_an_embedded_python(shakedown, tmp_path):
    program = embed(tmp_path, "-rdynamic", "-no-pie")
    _, read = frames_by_thread(shakedown, tmp_path, program, "-c", CALLS_BACK)
    [names] = [[frame.get("function") for frame in frames] for frames in read.values()]
    wanted = ["inner", "call_back", "outer", "<module>", "main"]
    assert [name for name in names if name in wanted] == wanted


@pytest.mark.parametrize("with_py_spy", [False, True])
def test_a_debug_build_is_not_guessed_at(shakedown, tmp_path, with_py_spy):
    program = embed(tmp_path, "-rdynamic", "-DLIKE_A_DEBUG_BUILD")
    path = Path(sys.executable).parent if with_py_spy else None
    outcome, read = frames_by_thread(shakedown, tmp_path, program, "-c", CALLS_BACK, path=path)
    [names] = [[frame.get("function") for frame in frames] for frames in read.values()]
    assert "call_back" in names
    assert ("inner" in names) == with_py_spy
    assert ("is a debug build" in outcome.stderr) != with_py_spy
