"""shakedown memcheck, under the real Valgrind and the real sanitizers."""

import shutil
import subprocess
from pathlib import Path

import pytest
from sdtest import functions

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
