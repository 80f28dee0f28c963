"""shakedown memcheck, under the real Valgrind and the real sanitizers."""

import resource
import shutil
import subprocess
from pathlib import Path

import pytest
from sdtest import SHAKEDOWN, functions

FAULTS = Path(__file__).parent / "programs" / "faults.c"
ASAN = "-fsanitize=address,undefined"


def titled(finding):
    return {s["title"]: {f.get("function") for f in s["frames"]} for s in finding["stacks"]}


@pytest.mark.parametrize(
    ("mode", "tool", "kind", "error"),
    [
        ("overflow", "memcheck", "memory-error", "bad-access"),
        ("double-free", "memcheck", "memory-error", "double-free"),
        ("uninitialised", "memcheck", "memory-error", "uninitialised"),
        ("null-read", "memcheck", "memory-error", "bad-access"),
        ("lose", "memcheck", "lost-memory", "lost"),
        ("abort", "memcheck", "crash", "crash"),
        ("killed-worker", "memcheck", "memory-error", "use-after-free"),
        ("fault-after-child", "memcheck", "memory-error", "use-after-free"),
        ("exec-after-fault", "memcheck", "memory-error", "use-after-free"),
        ("race", "helgrind", "data-race", "race"),
        ("lock-order", "helgrind", "data-race", "lock-order"),
    ],
)
def test_each_fault_is_one_finding_and_its_cure_is_clean(shakedown, built, mode, tool, kind, error):
    command = ("memcheck", "--tool", tool, "--", *built(FAULTS, "-O0"), mode)
    (finding,) = shakedown(*command).errors
    assert (finding["kind"], finding["error"]) == (kind, error)
    assert shakedown(*command, "cured").status == 0


def test_a_use_after_free_in_three_workers_shows_use_free_and_allocation(shakedown, built):
    (finding,) = shakedown("memcheck", "--", *built(FAULTS, "-O0"), "workers").errors
    stacks = titled(finding)
    assert "read_block" in stacks["used here"]
    assert "drop_block" in stacks["freed here"]
    assert "make_block" in stacks["allocated here"]
    assert len(finding["pids"]) == 3


def test_valgrind_suppressions_are_accepted(shakedown, built, tmp_path):
    (tmp_path / "own.supp").write_text("{\nknown\nMemcheck:Leak\n...\nfun:make_block\n}\n")
    command = ("memcheck", "--suppressions", "own.supp", "--", *built(FAULTS, "-O0"), "lose")
    assert shakedown(*command).status == 0
    (tmp_path / "own.supp").write_text("nonsense\n")
    assert shakedown(*command).status == 2
    (tmp_path / "own.supp").unlink()
    assert shakedown(*command).status == 2


@pytest.mark.parametrize(
    ("compiler", "flag", "mode", "kind"),
    [
        ("gcc", ASAN, "use-after-free", "memory-error"),
        ("gcc", ASAN, "signed-overflow", "memory-error"),
        ("clang-14", ASAN, "workers", "memory-error"),
        ("clang-14", ASAN, "lose", "lost-memory"),
        ("clang-14", "-fsanitize=thread", "race", "data-race"),
        ("gcc", "-fsanitize=undefined", "signed-overflow", "memory-error"),
    ],
)
def test_sanitizer_builds_give_the_same_findings(shakedown, built, compiler, flag, mode, kind):
    command = ("memcheck", "--", *built(FAULTS, "-O0", flag, compiler=compiler), mode)
    assert shakedown(*command).kinds == [kind]
    assert shakedown(*command, "cured").status == 0


def test_a_sanitizer_build_behind_a_shell_is_let_out_of_valgrind(shakedown, built):
    (program,) = built(FAULTS, "-O0", ASAN, compiler="gcc")
    (finding,) = shakedown("memcheck", "--", "sh", "-c", f"{program} overflow; true").errors
    assert "read_block" in functions(finding)


def test_a_command_without_a_sanitizer_is_pointed_out(shakedown, built):
    command = ("memcheck", "--tool", "sanitizer", "--")
    assert "has no sanitizer" in shakedown(*command, "true").report["notes"][0]
    sanitized = built(FAULTS, "-O0", ASAN, compiler="gcc")
    assert not shakedown(*command, *sanitized, "overflow", "cured").report.get("notes")


def test_a_saved_log_is_read(shakedown, built, tmp_path):
    with (tmp_path / "asan.log").open("w") as log:
        subprocess.run([*built(FAULTS, "-O0", ASAN, compiler="gcc"), "overflow"], stderr=log)
    assert shakedown("memcheck", "--read", "asan.log").kinds == ["memory-error"]


def test_what_valgrind_cannot_see_is_not_clean(shakedown, built):
    outcome = shakedown("memcheck", "--", *built(FAULTS, "-static"), "overflow", "cured")
    assert outcome.status == 3
    assert "statically" in outcome.report["unseen"][0]


def test_output_and_failure_pass_through(shakedown):
    outcome = shakedown(
        "memcheck", "--", "sh", "-c", "read x; echo $x; echo e >&2; exit 7", input="hi\n"
    )
    assert (outcome.status, outcome.stdout) == (4, "hi\n")
    assert outcome.stderr.startswith("e\n")


def test_missing_valgrind_names_the_package(shakedown, monkeypatch, tmp_path):
    true = shutil.which("true")
    monkeypatch.setenv("PATH", str(tmp_path))
    outcome = shakedown("memcheck", "--", true)
    assert outcome.status == 3
    assert "package valgrind" in outcome.report["unseen"][0]


def test_a_missing_command_is_bad_usage(shakedown):
    assert shakedown("memcheck", "--", "./absent").status == 2


def test_the_timeout_keeps_what_was_found(shakedown, built, tmp_path):
    (program,) = built(FAULTS, "-O0", ASAN, compiler="gcc")
    command = ("memcheck", "--tool", "sanitizer", "--timeout", 3, "--", "sh", "-c")
    assert shakedown(*command, f"{program} overflow; sleep 600").kinds == ["memory-error"]
    outcome = shakedown(*command, "sleep 600")
    assert outcome.status == 4
    assert "still running after 3 s" in outcome.report["failure"]


@pytest.mark.nightly
def test_a_slow_run_shows_progress_in_a_log(background):
    command = (SHAKEDOWN, "memcheck", "--", "cat")
    run = background(*command, stdin=subprocess.PIPE, stderr=subprocess.PIPE, text=True)
    assert "still running under Valgrind" in run.stderr.readline()
    run.communicate()
    assert run.returncode == 0


def limit_address_space():
    resource.setrlimit(resource.RLIMIT_AS, (8 << 30, 8 << 30))


@pytest.mark.parametrize(
    ("prefix", "before", "words"),
    [
        ([], limit_address_space, "failed to allocate"),
        (["env", "LD_PRELOAD=libm.so.6"], None, "does not come first"),
        (["env", "ASAN_OPTIONS=detect_leaks=perhaps"], None, "Flag parsing failed"),
    ],
)
def test_a_sanitizer_that_died_is_inconclusive(shakedown, built, prefix, before, words):
    command = (*prefix, *built(FAULTS, "-O0", ASAN, compiler="gcc"), "lose")
    outcome = shakedown("memcheck", "--tool", "sanitizer", "--", *command, preexec_fn=before)
    assert outcome.status == 3
    assert words in outcome.report["unseen"][0]


def test_sanitizers_run_without_address_randomisation(shakedown):
    if subprocess.run(["setarch", "-R", "true"]).returncode:
        pytest.skip("this system refuses to turn it off")
    outcome = shakedown("memcheck", "--tool", "sanitizer", "--", "cat", "/proc/self/personality")
    assert int(outcome.stdout, 16) & 0x40000


def test_an_instruction_that_valgrind_lacks_is_no_crash(shakedown, built, tmp_path):
    source = tmp_path / "wide.c"
    body = 'if (argc > 1) __builtin_trap(); asm("vpxord %zmm0, %zmm0, %zmm0");'
    source.write_text(f"int main(int argc, char **argv) {{ {body} }}")
    outcome = shakedown("memcheck", "--", *built(source))
    assert outcome.status == 3
    assert "unhandled instruction" in outcome.report["unseen"][0]
    assert shakedown("memcheck", "--", *built(source), "trap").kinds == ["crash"]


def test_valgrinds_refusal_is_quoted(shakedown):
    outcome = shakedown("memcheck", "--valgrind-option=--tool=absent", "--", "true")
    assert outcome.status == 3
    assert "failed to start tool 'absent'" in outcome.report["unseen"][0]


# Leaks one object if it is given an argument.
USES_PYTHON = """
import collections, ctypes, os, sys
Point = collections.namedtuple("Point", ["made_" + str(n) for n in range(3)])
if os.fork() == 0:
    sys.exit(int.from_bytes(bytes(4), "little"))
os.wait()
for _ in sys.argv[1:]:
    ctypes.pythonapi.Py_IncRef(ctypes.py_object(bytes(1000 + len(_))))
"""


@pytest.mark.nightly
@pytest.mark.parametrize("version", ["3.9", "3.10", "3.11", "3.12", "3.13", "3.14"])
def test_python_is_quiet_until_an_object_is_lost(shakedown, pythons, version):
    command = ("memcheck", "--", pythons[version], "-c", USES_PYTHON)
    outcome = shakedown(*command)
    assert (outcome.status, outcome.report["findings"]) == (0, [])
    assert shakedown(*command, "leak").kinds == ["lost-memory"]


@pytest.mark.nightly
def test_numpy_is_quiet(shakedown, field_python):
    script = "import numpy; print(numpy.sort(numpy.arange(9.0)).mean())"
    outcome = shakedown("memcheck", "--", field_python, "-c", script, timeout=600)
    assert (outcome.status, outcome.stdout, outcome.report["findings"]) == (0, "4.0\n", [])


@pytest.mark.nightly
def test_a_free_threaded_python_keeps_its_allocator(shakedown, pythons, tmp_path):
    script = tmp_path / "script"
    script.write_text(f"#!{pythons['3.14t']}\n")
    script.chmod(0o755)
    for command in [(pythons["3.14t"], "-c", "pass"), (script,)]:
        outcome = shakedown("memcheck", "--", *command)
        assert outcome.status == 0
        assert "free-threaded" in outcome.report["notes"][0]
    script.write_text(f"#!/bin/sh\nexec {pythons['3.14t']} -c pass\n")
    outcome = shakedown("memcheck", "--", script)
    assert outcome.status == 3
    assert "PYTHONMALLOC=default" in outcome.report["unseen"][0]
