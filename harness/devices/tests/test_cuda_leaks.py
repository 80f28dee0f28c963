"""Counting CUDA's objects against the stand-in driver, however a program reaches it."""

import os
import re
import shutil
import subprocess
import sys

import pytest
from sdtest import PREFIX, ROOT

CORPUS = ROOT / "corpora" / "cuda"
WATCH = ("leak", "--cuda", "--mark", "^trial", "--")
KIB = 1024


def by_place(outcome, field):
    """What grows and by how much, by a field of the innermost frame in the corpus."""
    found = {}
    for finding in outcome.errors:
        assert finding["kind"] == "device-growth"
        frames = finding["stacks"][0]["frames"]
        frame = next(frame for frame in frames if "corpora/cuda" in frame.get("file", ""))
        found[frame[field]] = (finding["growth"]["of"], round(finding["growth"]["per_trial"]))
    return found


def marked_lines(script):
    """What the comments at the ends of a script's lines say should grow there."""
    lines = enumerate(script.read_text().splitlines(), 1)
    marks = {n: "CUDA " + line.split("  # ")[1] for n, line in lines if re.search(r"\S  # ", line)}
    return {n: (what, KIB * KIB if "memory" in what else 1) for n, what in marks.items()}


def test_each_kind_of_object_is_counted_in_a_linked_program(shakedown, linked):
    assert by_place(shakedown(*WATCH, linked("trials"), "leaking"), "function") == {
        "memory": ("CUDA device memory", 1024 * KIB),
        "pitched": ("CUDA device memory", 64 * KIB),
        "failed_calls": ("CUDA device memory", 32 * KIB),
        "still_mapped": ("CUDA device memory", 2048 * KIB),
        "looked_up": ("CUDA device memory", 128 * KIB),
        "forked": ("CUDA device memory", 512 * KIB),
        "pinned": ("CUDA pinned memory", 256 * KIB),
        "registered": ("CUDA pinned memory", 16 * KIB),
        "module": ("CUDA modules", 1),
        "library": ("CUDA libraries", 1),
        "stream": ("CUDA streams", 1),
        "event": ("CUDA events", 1),
        "graph": ("CUDA graphs", 1),
        "graph_exec": ("CUDA executable graphs", 1),
    }


@pytest.mark.parametrize("case", ["healthy", "destroy", "reset", "release"])
def test_what_is_released_or_torn_down_is_clean(shakedown, linked, case):
    outcome = shakedown(*WATCH, linked("trials"), case)
    assert (outcome.status, outcome.report["findings"]) == (0, [])


def test_a_primary_context_keeps_its_objects_until_its_last_release(shakedown, linked):
    assert set(shakedown(*WATCH, linked("trials"), "not-last-release").kinds) == {"device-growth"}


def check_script(shakedown, python, name):
    script = CORPUS / name
    assert by_place(shakedown(*WATCH, python, script, "leaking"), "line") == marked_lines(script)
    assert shakedown(*WATCH, python, script, "healthy").status == 0


def test_ctypes(shakedown, driver):
    check_script(shakedown, sys.executable, "with_ctypes.py")


@pytest.mark.nightly
def test_cuda_bindings(shakedown, driver, field_python):
    check_script(shakedown, field_python, "with_bindings.py")


def test_a_child_with_an_environment_of_its_own_is_counted(shakedown, linked, driver):
    bare = ("env", "-i", f"LD_LIBRARY_PATH={driver.parent}")
    assert len(shakedown(*WATCH, *bare, linked("trials"), "leaking").errors) == 14


def test_an_unknown_version_is_passed_through_and_noted(shakedown, linked):
    outcome = shakedown(*WATCH, linked("trials"), "unknown-version")
    assert outcome.status == 0
    assert any(note.endswith("not known: cuMemAlloc") for note in outcome.report["notes"])


@pytest.mark.parametrize("command", ["leak", "run"])
def test_without_the_flag_a_flat_result_is_inconclusive(shakedown, linked, command):
    job = ("--mark", "^trial", "--", linked("trials"), "leaking")
    blind = shakedown(command, *job)
    assert blind.report["verdict"] == "inconclusive" and "--cuda" in blind.stderr
    assert shakedown(command, "--no-cuda", *job).report["verdict"] == "clean"


@pytest.mark.parametrize("words", [("--no-cuda", "--", "true"), ("--pid", "1")])
def test_the_flag_is_refused_where_it_cannot_apply(shakedown, words):
    outcome = shakedown("hang", "--cuda", *words)
    assert outcome.status == 2 and "--cuda" in outcome.stderr


@pytest.mark.parametrize("command", ["hang", "run"])
def test_without_a_driver_the_flag_changes_nothing(shakedown, build, monkeypatch, command):
    program = build("bystander", "bystander.c")
    preload = build("other.so", "bystander.c", "-DPRELOAD", "-shared", "-fPIC")
    monkeypatch.setenv("LD_PRELOAD", str(preload))
    monkeypatch.setenv("ASAN_OPTIONS", "verify_asan_link_order=0", prepend=":")
    alone = subprocess.run([program], capture_output=True, text=True, check=True).stdout
    assert alone.startswith("wrapped: no error") and "cuMemAlloc_v2: absent" in alone
    outcome = shakedown(command, "--cuda", "--", program)
    assert (outcome.status, outcome.stdout) == (0, alone)


@pytest.mark.parametrize(
    ("option", "status", "said"),
    [
        ("--shakedown-cuda", 1, "FAILED test_it.py::test_leaks - device-growth"),
        ("--shakedown", 0, "Count them with --shakedown-cuda"),
        pytest.param("--shakedown-no-cuda", 0, "2 passed", marks=pytest.mark.nightly),
    ],
)
def test_pytest_counts_on_request(driver, tmp_path, monkeypatch, option, status, said):
    monkeypatch.setenv("PYTHONPATH", str(ROOT / "harness/python"))
    monkeypatch.setenv("PATH", str(PREFIX / "bin"), prepend=os.pathsep)
    shutil.copy(CORPUS / "under_pytest.py", tmp_path / "test_it.py")
    command = [sys.executable, "-m", "pytest", "-pshakedown.plugin", "--shakedown-leaks", option]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=120)
    assert done.returncode == status and said in done.stdout, done.stdout
    assert ("Not seen" in done.stdout) == (option == "--shakedown")
    assert "test_frees -" not in done.stdout
