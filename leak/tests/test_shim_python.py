"""Whatever the shim counts in Python has the line that acquired it."""

import re
import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest
from sdtest import functions

PROGRAMS = Path(__file__).parent / "programs"
CASES = PROGRAMS / "python_cases.py"
LEAK = ("leak", "--mark", "^trial", "--linger", 0)
LINES = {
    match[1]: number
    for number, text in enumerate(CASES.read_text().splitlines(), 1)
    if (match := re.search(r"  # ([a-zA-Z ]+)$", text))
}
EXPECTED = {
    "everything": {
        "small objects": "heap-growth",
        "large object": "heap-growth",
        "without the GIL": "heap-growth",
        "mapping": "mapping-growth",
        "descriptor": "fd-growth",
        "folder": "file-growth",
    },
    "thread": {"thread": "thread-growth"},
    "child": {"child": "process-growth"},
    "callback": {"callback": "heap-growth"},
    "coroutine": {"coroutine": "heap-growth"},
    "deep": {"deep": "heap-growth"},
    "imported": {"imported": "heap-growth"},
    "worker": {"worker": "heap-growth"},
}
VERSIONS = ["3.9", "3.10", "3.11", "3.12", "3.13", "3.14"]


@pytest.fixture(params=["own", *(pytest.param(v, marks=pytest.mark.nightly) for v in VERSIONS)])
def python(request):
    if request.param == "own":
        return sys.executable
    return request.getfixturevalue("pythons")[request.param]


def frames_of(finding):
    return finding["stacks"][0]["frames"]


def lines_in(finding, name=CASES.name):
    return [f["line"] for f in frames_of(finding) if f.get("file", "").endswith(name)]


@pytest.mark.parametrize("case", EXPECTED)
def test_each_thing_has_its_line_and_the_loop(shakedown, python, case):
    errors = shakedown(*LEAK, "--", python, CASES, case).errors
    found = {lines_in(finding)[0]: finding["kind"] for finding in errors}
    assert found == {LINES[label]: kind for label, kind in EXPECTED[case].items()}
    assert all(LINES["loop"] in lines_in(finding) for finding in errors)
    assert shakedown(*LEAK, "--", python, CASES, case, "cured").status == 0


def test_native_frames_lie_between_the_python_frames(shakedown, python):
    (finding,) = shakedown(*LEAK, "--", python, CASES, "callback").errors
    names = [frame.get("function") or "" for frame in frames_of(finding)]
    (sorting, *_) = (i for i, name in enumerate(names) if "sort" in name)
    assert names.index("compare") < sorting < names.index("callback") < names.index("main")


def test_freed_code_does_not_lend_its_name(shakedown, python):
    (finding,) = shakedown(*LEAK, "--", python, CASES, "reused_code").errors
    assert (lines_in(finding, "guilty.py"), lines_in(finding, "innocent.py")) == ([1], [])


def test_odd_names_stay_text(shakedown, python):
    (finding,) = shakedown(*LEAK, "--", python, CASES, "odd_names").errors
    frame = next(frame for frame in frames_of(finding) if frame.get("python"))
    assert frame["function"].startswith("größe_\U0001f600")
    assert frame["file"].startswith("/nowhere/\ufffd\u6f22xxx")


def test_a_loop_that_runs_while_its_module_is_imported_has_its_lines(shakedown, python):
    importing = f"import sys; sys.path.append({str(PROGRAMS)!r}); import {CASES.stem}"
    (finding,) = shakedown(*LEAK, "--", python, "-B", "-c", importing, "deep").errors
    assert lines_in(finding)[0] == LINES["deep"]


def test_changing_frames_and_an_ending_interpreter_do_no_harm(shakedown, python):
    command = [python, CASES, "hostile"]
    alone = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True)
    outcome = shakedown("leak", "--", *command)
    assert (alone.returncode, outcome.report.get("failure")) == (0, None)
    assert outcome.stdout == alone.stdout


def test_small_objects_are_counted_once(shakedown, python):
    script = (
        "k = []\nfor t in range(40): k.append([bytes(67) for _ in range(20000)]); print('trial')"
    )
    (finding,) = shakedown(*LEAK, "--", python, "-c", script).errors
    assert finding["kind"] == "heap-growth"
    assert finding["growth"]["per_trial"] == pytest.approx(20000 * (100 + 8), rel=0.03)


LAUNCHER = """
import ctypes, os, subprocess, tempfile
with tempfile.TemporaryDirectory() as folder:
    path = os.path.join(folder, "launcher.so")
    source = "void *malloc(long); static void *keep_arguments(void) { return malloc(5000); }"
    source += "void launch(void) { keep_arguments(); }"
    subprocess.run(["gcc", "-w", "-shared", "-fPIC", "-xc", "-", "-o", path], input=source.encode())
    launcher = ctypes.CDLL(path)
for trial in range(30):
    launcher.launch()
    print("trial")
"""


def test_a_module_that_was_deleted_still_has_its_names(shakedown):
    (finding,) = shakedown(*LEAK, "--", sys.executable, "-c", LAUNCHER).errors
    innermost = frames_of(finding)[0]
    assert (innermost["function"], Path(innermost["module"]).name) == (
        "keep_arguments",
        "launcher.so",
    )


@pytest.mark.parametrize(("allocator", "is_noted"), [("debug", True), ("malloc", False)])
def test_another_allocator_is_left_in_place(shakedown, monkeypatch, allocator, is_noted):
    monkeypatch.setenv("PYTHONMALLOC", allocator)
    outcome = shakedown(*LEAK, "--", sys.executable, CASES, "deep")
    assert LINES["deep"] in [lines_in(finding)[0] for finding in outcome.errors]
    assert any("PYTHONMALLOC" in note for note in outcome.report.get("notes", [])) == is_noted


def test_an_interpreter_that_is_loaded_later_is_said_to_lack_frames(shakedown, built):
    library = Path(sysconfig.get_config_var("LIBDIR"), sysconfig.get_config_var("LDLIBRARY"))
    host = built(PROGRAMS / "loads_python.c")
    outcome = shakedown(*LEAK, "--", *host, library, CASES, "deep")
    assert outcome.kinds == ["heap-growth"]
    assert any("loaded after" in note for note in outcome.report["notes"])


@pytest.mark.nightly
def test_a_free_threaded_interpreter_has_frames_but_keeps_its_objects(shakedown, pythons):
    outcome = shakedown(*LEAK, "--", pythons["3.14t"], CASES, "everything")
    found = {lines_in(f)[0] for f in outcome.errors if f.get("stacks")}
    assert {LINES["without the GIL"], LINES["descriptor"]} <= found
    assert any("free-threaded" in note for note in outcome.report["notes"])


@pytest.mark.nightly
def test_stacks_are_whole_after_importing_torch(shakedown, field_python):
    script = f"import runpy, torch._inductor.compile_fx; runpy.run_path({str(CASES)!r})"
    outcome = shakedown(*LEAK, "--", field_python, "-c", script, "deep")
    (finding,) = outcome.errors
    assert {"deep", "main", "run_path"} <= functions(finding)
    assert not any("cut short" in note for note in outcome.report.get("notes", []))


OPENCL = """
import ctypes, sys
import pyopencl as cl
system_loader = ctypes.CDLL("libOpenCL.so.1")
system_loader.clGetPlatformIDs(0, None, ctypes.byref(ctypes.c_uint()))
context, kept = cl.create_some_context(interactive=False), []
for trial in range(30):
    kept.append(cl.Buffer(context, cl.mem_flags.READ_WRITE, 1 << 20))
    del kept[: int(sys.argv[1])]
    print("trial")
"""


@pytest.mark.nightly
def test_buffers_are_counted_through_pyopencls_own_loader_beside_another(shakedown, field_python):
    (finding,) = shakedown(*LEAK, "--", field_python, "-c", OPENCL, 0).errors
    assert (finding["kind"], lines_in(finding, "<string>")) == ("device-growth", [8])
    assert shakedown(*LEAK, "--", field_python, "-c", OPENCL, 1).status == 0
