"""shakedown leak as a command: what it leaves unchanged, what it cannot see, and its options."""

import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from sdtest import LIBEXEC, ROOT, SHAKEDOWN, functions

PROGRAMS = Path(__file__).parent / "programs"
HEAP = ROOT / "corpora" / "leak" / "kinds" / "heap.c"
PACED = PROGRAMS / "paced.cc"
LEAK = ("leak", "--mark", "^trial")


def test_the_host_behaves_as_without_the_shim(shakedown, built):
    command = built(PROGRAMS / "hostile_host.c")
    native = subprocess.run(command, capture_output=True, text=True, check=True)
    outcome = shakedown(*LEAK, "--", *command)
    assert (outcome.status, outcome.stdout) == (0, native.stdout)


def test_streams_stay_apart_and_a_failure_is_reported(shakedown):
    script = "read x; for i in $(seq 25); do echo trial $i >&2; done; printf '%s\\0' $x; exit 7"
    outcome = shakedown(*LEAK, "--", "sh", "-c", script, input="hi\n")
    assert (outcome.status, outcome.stdout, outcome.report["trials"]) == (4, "hi\0", 25)
    assert "status 7" in outcome.report["failure"]


@pytest.mark.parametrize(("mark", "trials"), [("^trial", 19), ("^never", 60)])
def test_too_few_trials_are_inconclusive(shakedown, built, monkeypatch, mark, trials):
    monkeypatch.setenv("TRIALS", str(trials))
    outcome = shakedown("leak", "--mark", mark, "--", *built(HEAP), "calloc", "cured")
    assert outcome.status == 3
    assert "needs 20" in outcome.report["unseen"][0]


def test_many_fast_marks_are_sampled(shakedown, built, monkeypatch):
    monkeypatch.setenv("TRIALS", "500000")
    outcome = shakedown(*LEAK, "--", *built(HEAP), "calloc")
    (finding,) = outcome.errors
    assert outcome.report["trials"] == outcome.stdout.count("\n") == 500000
    assert finding["growth"]["per_trial"] == pytest.approx(100, rel=0.1)
    assert len(finding["series"][0]["trials"]) < 1500
    assert shakedown(*LEAK, "--", *built(HEAP), "calloc", "cured").status == 0


def test_marks_that_cannot_be_flushed_fall_back_on_time(shakedown, built):
    (finding,) = shakedown(*LEAK, "--", *built(PACED), 1000, 20000, 100).errors
    assert "run_trial(unsigned long)" in functions(finding)
    assert finding["growth"]["per_trial"] == pytest.approx(1000, rel=0.5)
    assert shakedown(*LEAK, "--", *built(PACED), 0, 20000, 100).status == 0


@pytest.mark.parametrize("size", [1000, 0])
def test_without_marks_growth_is_for_each_second(shakedown, built, size):
    outcome = shakedown("leak", "--duration", 2, "--", *built(PACED), size, 5000, 10**6)
    assert outcome.status == (1 if size else 0)
    assert [0 < f["growth"]["per_second"] <= 200000 for f in outcome.errors] == [True] * bool(size)


@pytest.mark.parametrize(
    ("flag", "compiler", "reason"),
    [
        ("-static", "g++", "statically"),
        ("-DOWN_ALLOCATOR", "g++", "allocator"),
        ("-fsanitize=address", "g++", "sanitizer"),
        ("-fsanitize=thread", "clang++-14", "sanitizer"),
    ],
)
def test_a_blind_shim_judges_from_proc(shakedown, built, monkeypatch, flag, compiler, reason):
    monkeypatch.setenv("FLUSH", "1")
    monkeypatch.setenv("ASAN_OPTIONS", "detect_leaks=0")
    command = built(PACED, flag, compiler=compiler)
    assert shakedown(*LEAK, "--", *command, 65536, 20000, 50).kinds == ["heap-growth"]
    flat = shakedown(*LEAK, "--", *command, 0, 20000, 50)
    assert (flat.status, flat.report.get("failure")) == (3, None)
    assert reason in flat.report["unseen"][0]


@pytest.mark.parametrize(("size", "status"), [(65536, 1), (0, 3)])
def test_a_running_process_is_judged_and_left_running(shakedown, built, background, size, status):
    env = {**os.environ, "FLUSH": "1"}
    process = background(*built(PACED), size, 10000, 10**5, stdout=subprocess.PIPE, env=env)
    outcome = shakedown(*LEAK, "--pid", process.pid, "--duration", 2, stdin=process.stdout)
    assert (outcome.status, process.poll()) == (status, None)
    for finding in outcome.errors:
        assert finding["growth"]["per_trial"] == pytest.approx(size, rel=0.3)


def test_an_interrupt_still_gives_the_verdict(built, background):
    env = {**os.environ, "FLUSH": "1"}
    command = (*built(PACED), 1000, 1000, 10**6)
    process = background(SHAKEDOWN, *LEAK, "--", *command, stdout=subprocess.PIPE, env=env)
    for _ in range(40):
        process.stdout.readline()
    process.send_signal(signal.SIGINT)
    assert process.wait(60) == 1


def test_allowances_and_suppressions(shakedown, built, tmp_path):
    (tmp_path / "known.txt").write_text("# by design\n  by_calloc\n")
    command = ("--", *built(HEAP), "calloc")
    assert shakedown(*LEAK, "--allow", "heap=100", *command).status == 0
    assert shakedown(*LEAK, "--allow", "heap=99", *command).status == 1
    assert shakedown(*LEAK, "--suppress", "by_valloc", *command).status == 1
    suppressed = shakedown(*LEAK, "--suppressions", "known.txt", *command)
    assert suppressed.status == 0
    assert "by_calloc" in suppressed.report["notes"][0]


def test_a_finding_has_its_limit_its_series_and_a_stable_fingerprint(shakedown, built):
    (program,) = built(HEAP.with_name("handles.c"))
    script = f"ulimit -n 100; exec {program} eventfd"
    (finding,) = shakedown(*LEAK, "--", "sh", "-c", script).errors
    assert finding["limit"]["trials_left"] == 100 - 3 - 60
    assert finding["series"][0]["trials"] == finding["series"][0]["values"] == list(range(1, 61))
    (again,) = shakedown(*LEAK, "--", *built(HEAP.with_name("handles.c"), "-O0"), "eventfd").errors
    assert again["fingerprint"] == finding["fingerprint"]


def test_files_of_other_programs_do_not_count(shakedown, built, background):
    background("sh", "-c", "for i in $(seq 500); do mktemp >/dev/null; sleep 0.01; done")
    env = {**os.environ, "FLUSH": "1"}
    assert shakedown(*LEAK, "--", *built(PACED), 0, 10000, 40, env=env).status == 0


def test_an_installation_may_have_a_space_in_its_path(built, tmp_path):
    for part in (SHAKEDOWN, LIBEXEC / "libshakedown-shim.so"):
        copy = tmp_path / "my tools" / part.relative_to(SHAKEDOWN.parents[1])
        copy.parent.mkdir(parents=True)
        shutil.copy(part, copy)
    command = [tmp_path / "my tools/bin/shakedown", *LEAK, "--", *built(HEAP), "calloc"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 1
    assert "by_calloc" in done.stderr


@pytest.mark.parametrize(
    "arguments",
    [
        (),
        ("--pid", 4194304),
        ("--pid", 1, "--", "true"),
        ("--mark", "(", "--", "true"),
        ("--allow", "haep=1", "--", "true"),
        ("--suppressions", "absent", "--", "true"),
        ("--", "./absent"),
    ],
)
def test_bad_usage(shakedown, arguments):
    assert shakedown("leak", *arguments).status == 2


def run_tvm(shakedown, mode, jobs):
    return shakedown(*LEAK, "--", sys.executable, PROGRAMS / "tvm_jobs.py", mode, jobs, timeout=900)


def test_jobs_through_tvms_pool_are_clean(shakedown):
    assert run_tvm(shakedown, "healthy", 200).status == 0


def test_a_tensor_kept_by_tvms_worker_is_named(shakedown):
    outcome = run_tvm(shakedown, "keep", 200)
    (finding,) = outcome.errors
    assert finding["culprit"]["pid"] == int(outcome.stdout.split()[-1])
    assert finding["growth"]["per_trial"] == pytest.approx(4 * 4096, rel=0.02)


@pytest.mark.nightly
def test_real_tvm_builds_do_not_grow_their_worker(shakedown):
    assert run_tvm(shakedown, "build", 300).status == 0
