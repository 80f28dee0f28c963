"""`hang --repeat` and `--seed` on programs that hang only under a rare schedule."""

import shlex
import subprocess
import sys

import pytest
from sdtest import ROOT

SUFFIXES = (".c", ".cpp", ".py")
RACES = sorted(path for path in (ROOT / "corpora/job/races").iterdir() if path.suffix in SUFFIXES)
ALWAYS = {"lock_order", "lost_wakeup", "fork_with_lock"}
EACH_RACE = [
    pytest.param(path, id=path.stem, marks=() if path.stem in ALWAYS else pytest.mark.nightly)
    for path in RACES
]


def command(source, folder, *flags):
    if source.suffix == ".py":
        return [sys.executable, source]
    program = folder / source.stem
    compiler = ["c++", "-std=c++20"] if source.suffix == ".cpp" else ["cc"]
    subprocess.run([*compiler, "-g", "-O1", "-pthread", *flags, source, "-o", program], check=True)
    return [program]


@pytest.mark.parametrize("source", EACH_RACE)
def test_a_rare_hang_comes_out_and_its_seed_repeats_it(shakedown, tmp_path, source):
    job = command(source, tmp_path)
    [finding] = shakedown("hang", "--repeat", 100, "--jobs", 1, "--stall", 0.5, "--", *job).errors
    again = [shakedown(*shlex.split(finding["repeat"])[1:]).status for _ in range(5)]
    assert again.count(1) >= 4


@pytest.mark.parametrize("source", EACH_RACE)
def test_its_twin_never_hangs(shakedown, tmp_path, source):
    runs = 16 if source.stem in ALWAYS else 100
    job = [*command(source, tmp_path), "fixed"]
    outcome = shakedown("hang", "--repeat", runs, "--stall", 0.5, "--", *job)
    assert (outcome.status, outcome.report["findings"]) == (0, [])
    assert outcome.report["repeat"]["runs"] == runs


def test_turns_work_beside_the_leak_shim_and_in_a_bare_environment(shakedown, tmp_path):
    job = ["env", "-i", *command(ROOT / "corpora/job/races/lock_order.c", tmp_path)]
    assert shakedown("run", "--repeat", 100, "--jobs", 1, "--", *job).kinds == ["lock-cycle"]
    maps = shakedown("run", "--seed", 1, "--", "cat", "/proc/self/maps").stdout
    assert "libshakedown-shim" in maps and "libshakedown-disturb" in maps


@pytest.mark.parametrize("flags", [["-fsanitize=address"], ["-static"]])
def test_other_builds_still_run(shakedown, tmp_path, flags):
    job = command(ROOT / "corpora/job/races/lock_ring.c", tmp_path, *flags)
    outcome = shakedown("hang", "--seed", 3, "--", *job, "fixed")
    assert outcome.status == 0
    assert ("static" in outcome.stderr) == ("-static" in flags)


@pytest.mark.nightly
def test_every_python_takes_turns(shakedown, pythons):
    race = ROOT / "corpora/job/races/lost_wakeup.py"
    for version, python in pythons.items():
        words = ["hang", "--stall", 0.5, "--repeat"]
        assert shakedown(*words, 100, "--", python, race).kinds == ["no-waker"], version
        assert shakedown(*words, 16, "--", python, race, "fixed").status == 0, version
