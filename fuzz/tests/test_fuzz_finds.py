"""What becomes of a failing input: confirmed, told apart, minimised, repeated and kept."""

import shutil
import subprocess
from pathlib import Path

import pytest
from sdtest import ROOT, functions

PADDED = b"some padding ! and more ? to be minimised"


@pytest.fixture
def find(shakedown, monkeypatch):
    def run(program, bug, *options):
        monkeypatch.setenv("PLANTED", bug)
        return shakedown("fuzz", "run", program, "--dir", "c", "--jobs", 1, *options)

    return run


def test_a_find_is_confirmed_minimised_and_repeats(find, shakedown, planted, engine, monkeypatch):
    outcome = find(planted, "free", "--time", "2m", "--until-find")
    assert (outcome.status, outcome.kinds) == (1, ["memory-error"])
    [finding] = outcome.errors
    assert "use_after_free" in functions(finding)
    assert (finding["engine"], finding["reruns"]) == (engine, {"failed": 5, "of": 5})
    assert not finding["from_corpus"]
    assert Path(finding["input"]).read_bytes() == b"!?"
    assert subprocess.run([planted, finding["input"]], capture_output=True).returncode != 0

    again = shakedown(*finding["repeat"].split()[1:])
    assert (again.status, again.errors[0]["fingerprint"]) == (1, finding["fingerprint"])
    monkeypatch.delenv("PLANTED")
    assert shakedown("fuzz", "repro", finding["input"]).status == 0


def test_one_cause_is_one_finding_across_inputs_and_engines(find, build_planted, seeds):
    inputs = seeds(b"!?", b"! ?", b"a!?", b"b! ?", b"fine")
    programs = [build_planted("libfuzzer"), build_planted("afl")]
    first = find(programs[1], "two", "--time", 0.1, "--seeds", inputs)
    assert first.kinds == ["memory-error", "memory-error"]
    assert all(finding["from_corpus"] for finding in first.errors)
    # The minimiser must not turn the use after free into the overflow, which is a byte shorter.
    assert sorted(len(Path(f["input"]).read_bytes()) for f in first.errors) == [2, 3]
    second = find(programs[0], "two", "--time", 0.1, "--seeds", inputs)
    assert {f["fingerprint"] for f in second.errors} == {f["fingerprint"] for f in first.errors}


def test_a_leak_is_found(find, build_planted):
    outcome = find(build_planted("libfuzzer"), "leak", "--time", "2m", "--until-find")
    assert outcome.kinds == ["lost-memory"]
    assert "lose_blocks" in functions(outcome.errors[0])


def test_a_stuck_input_is_diagnosed(find, planted, seeds):
    options = ["--time", "2m", "--until-find", "--input-timeout", 1, "--seeds", seeds(b"!?")]
    outcome = find(planted, "deadlock", *options)
    assert outcome.kinds == ["lock-cycle"]
    assert "lock_twice" in functions(outcome.errors[0])


def test_a_slow_input_is_only_a_warning(shakedown, build_planted, tmp_path, monkeypatch):
    monkeypatch.setenv("PLANTED", "slow")
    (tmp_path / "input").write_bytes(b"!?")
    target = ["--target", build_planted("libfuzzer")]
    outcome = shakedown("fuzz", "repro", "input", *target, "--input-timeout", 2)
    assert outcome.status == 0
    [warning] = outcome.report["findings"]
    assert "slow, but not stuck" in warning["summary"]
    assert f"--target {target[1]}" in warning["repeat"]


def test_memory_is_capped(find, planted, seeds):
    options = ["--time", "2m", "--until-find", "--max-memory-mb", 250, "--seeds", seeds(b"!?")]
    outcome = find(planted, "memory", *options, "--input-timeout", 20)
    assert outcome.kinds == ["crash"]
    assert "out of memory" in outcome.errors[0]["summary"]


def test_a_crash_that_does_not_repeat_is_still_reported(find, build_planted):
    outcome = find(build_planted("libfuzzer"), "stateful", "--time", "2m", "--until-find")
    [finding] = outcome.errors
    assert (finding["certainty"], finding["reruns"]) == ("suspected", {"failed": 0, "of": 5})
    assert "overflow" in functions(finding)


def test_a_find_outlives_its_run_until_it_is_fixed(find, shakedown, build_planted, seeds, tmp_path):
    program = build_planted("libfuzzer")
    [finding] = find(program, "free", "--time", 0.1, "--seeds", seeds(PADDED)).errors
    assert (Path(finding["input"]).parent / "original").read_bytes() == PADDED

    (tmp_path / "corpora" / "fuzz").mkdir(parents=True)
    assert shakedown("fuzz", "keep", finding["input"], "--name", "early-free").status == 0
    assert (tmp_path / "corpora/fuzz/planted/regressions/early-free").read_bytes() == b"!?"
    assert shakedown("fuzz", "keep", finding["input"], "--name", "early-free").status == 2

    shutil.copytree(tmp_path / "c", tmp_path / "moved")
    [moved] = shakedown("fuzz", "merge", "moved").errors
    assert Path(moved["input"]).is_relative_to(tmp_path / "moved")

    fixed = find(program, "nothing", "--time", 0.1)
    assert (fixed.status, fixed.errors) == (0, [])
    assert "no longer fails" in fixed.report["notes"][0]
    assert list((tmp_path / "c/shards/1/fixed").glob("*/planted.input"))


def test_two_calls_that_fail_are_two_causes(shakedown, installed_targets, seeds, tmp_path):
    support = [ROOT / "fuzz" / "support" / f"{name}.c" for name in ("target", "live", "heap")]
    parts = ("bytes", "deadline", "error", "sequence")
    base = [ROOT / "harness" / "base" / f"{name}.c" for name in parts]
    source = Path(__file__).parent / "programs" / "two_calls.c"
    flags = ["-g", "-fsanitize=fuzzer,address", "-D_GNU_SOURCE", f"-I{ROOT}", f"-I{ROOT}/harness"]
    subprocess.run(["clang-14", *flags, source, *support, *base], cwd=tmp_path, check=True)

    def cause(path):
        [finding] = shakedown("fuzz", "repro", path, "--target", "./a.out").errors
        assert finding["stacks"][0]["frames"][0]["function"] == "run"
        return finding["fingerprint"]

    first, same, other = (cause(path) for path in sorted(seeds(b"a", b"a again", b"b").iterdir()))
    assert first == same != other
