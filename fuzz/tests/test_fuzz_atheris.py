"""A Python fuzz target, as a user's own fuzzer in a campaign."""

import shlex
from pathlib import Path

import pytest

SOURCE = (Path(__file__).parent / "programs" / "records.py").read_text()


@pytest.fixture
def fuzz(shakedown, field_python, tmp_path, monkeypatch):
    target = tmp_path / "records.py"
    target.write_text(f"#!{field_python}\n{SOURCE}")
    target.chmod(0o755)

    def run(bug, *options):
        monkeypatch.setenv("PLANTED", bug)
        return shakedown("fuzz", "run", target, "--dir", "c", "--jobs", 1, *options)

    return run


def python_lines(finding):
    """The text of the target's lines on the first stack, innermost first."""
    frames = [f for f in finding["stacks"][0]["frames"] if f.get("file", "").endswith("records.py")]
    assert all(frame["python"] for frame in frames)
    return [SOURCE.splitlines()[frame["line"] - 2].strip() for frame in frames]


@pytest.mark.nightly
def test_an_exception_is_one_finding_with_its_line(fuzz, shakedown, seeds):
    [finding] = fuzz("exception", "--time", "2m", "--until-find").errors
    assert finding["summary"].startswith("LookupError was raised and not caught in parse")
    assert python_lines(finding)[0].startswith("raise LookupError")
    assert Path(finding["input"]).read_bytes() == b"!?"
    [again] = shakedown(*shlex.split(finding["repeat"])[1:]).errors
    assert again["fingerprint"] == finding["fingerprint"]
    [same] = fuzz("exception", "--time", 0.1, "--seeds", seeds(b"!?another message")).errors
    assert same["fingerprint"] == finding["fingerprint"]


@pytest.mark.nightly
def test_a_deadlock_is_diagnosed_with_python_frames(fuzz, seeds):
    options = ["--time", "2m", "--until-find", "--input-timeout", 2, "--seeds", seeds(b"!?")]
    outcome = fuzz("deadlock", *options)
    assert outcome.kinds == ["no-waker"]
    assert "waits for a Python lock" in outcome.errors[0]["summary"]
    assert python_lines(outcome.errors[0])[:2] == ["with lock:", "flush()"]


@pytest.mark.nightly
def test_a_crash_in_native_code_has_its_python_line(fuzz, seeds):
    [finding] = fuzz("segfault", "--time", "2m", "--until-find", "--seeds", seeds(b"!?")).errors
    assert python_lines(finding)[0] == "ctypes.string_at(8)"


@pytest.mark.nightly
def test_slow_imports_are_not_a_timeout(fuzz, shakedown, seeds, monkeypatch):
    monkeypatch.setenv("PLANTED", "slow-start")
    words = ["fuzz", "repro", "--target", "./records.py", "--input-timeout", 1]
    passing, failing = sorted(seeds(b"fine", b"!?").iterdir())
    assert shakedown(*words, passing).report["findings"] == []
    assert shakedown(*words, failing).kinds == ["crash"]


@pytest.mark.nightly
def test_the_healthy_twin_is_clean(fuzz, seeds):
    outcome = fuzz("nothing", "--time", 2, "--seeds", seeds(b"!?"))
    assert (outcome.status, outcome.report["findings"]) == (0, [])
    assert outcome.report["runs"] > 100


def test_a_script_that_cannot_be_run_gets_the_remedy(shakedown, tmp_path):
    (tmp_path / "records.py").write_text(SOURCE)
    outcome = shakedown("fuzz", "run", "./records.py", "--dir", "c", "--time", 1)
    assert outcome.status == 2
    assert "chmod +x" in outcome.stderr
