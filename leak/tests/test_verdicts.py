"""What is judged and how: hard series, phases, processes out of sight, and saved histories."""

import json
import shlex
import subprocess
import sys
from pathlib import Path

import pytest
from sdtest import SHAKEDOWN

PROGRAMS = Path(__file__).parent / "programs"
SHAPES = PROGRAMS / "shapes.c"
STAGED = (sys.executable, PROGRAMS / "staged.py")
LEAK = ("leak", "--mark", "^trial")
SEEDS = [8, pytest.param(100, marks=pytest.mark.nightly)]


@pytest.mark.parametrize("seeds", SEEDS)
def test_a_full_cache_of_any_sizes_is_no_leak(shakedown, built, seeds):
    runs = [shakedown(*LEAK, "--", *built(SHAPES), "bounded-cache", seed) for seed in range(seeds)]
    assert sum(run.status != 0 for run in runs) <= seeds // 100


@pytest.mark.parametrize("seeds", SEEDS)
def test_a_descriptor_lost_on_one_trial_in_five_is_found(shakedown, built, seeds):
    runs = [shakedown(*LEAK, "--", *built(SHAPES), "irregular", seed) for seed in range(seeds)]
    assert sum(not run.report["findings"] for run in runs) <= seeds // 20
    assert sum(run.kinds == ["fd-growth"] for run in runs) >= seeds * 0.85


@pytest.mark.parametrize(("shape", "levels"), [("filling", ["warning"]), ("none", [])])
def test_resident_memory_that_grows_inside_one_block(shakedown, built, shape, levels):
    findings = shakedown(*LEAK, "--", *built(SHAPES), shape, 0).report["findings"]
    assert [f["level"] for f in findings if f["growth"]["of"] == "resident memory"] == levels


@pytest.mark.parametrize("shape", ["steady", "none"])
@pytest.mark.parametrize("script", ["{0}; {1}; {1}", "{1}; " * 12 + "{0}"], ids=["early", "late"])
def test_a_process_is_judged_whenever_it_runs(shakedown, built, script, shape):
    (program,) = built(SHAPES)
    command = script.format(f"{program} {shape} 0", f"{program} other 0") + "; true"
    outcome = shakedown(*LEAK, "--", "sh", "-c", command)
    assert outcome.status == (shape == "steady")


@pytest.mark.parametrize("shape", ["steady", "none"])
def test_a_worker_that_outlives_the_command_is_judged(shakedown, built, shape):
    script = f"(while kill -0 $$ 2>/dev/null; do :; done; exec {built(SHAPES)[0]} {shape} 0) &"
    assert shakedown(*LEAK, "--linger", 60, "--", "sh", "-c", script).status == (shape == "steady")


@pytest.mark.parametrize(
    ("stages", "phases"),
    [
        ("load:30:idle tune:40:keep", ["tune"]),
        ("tune:25:keep check:60:idle", ["tune"]),
        ("load:900:idle tune:25:keep check:30:idle", ["tune"]),
        ("search:30:keep refine:30:keep", [None]),
        ("build:40:keep+measure:40:idle", ["build"]),
        ("tune:25:keep check:60:free", []),
        ("warm-up:15:keep tune:45:idle", []),
    ],
)
def test_growth_is_put_down_to_its_phase(shakedown, stages, phases):
    outcome = shakedown("run", "--", *STAGED, *stages.split())
    assert (outcome.status, [f.get("phase") for f in outcome.errors]) == (len(phases), phases)


@pytest.mark.parametrize(("trials", "kinds"), [(30, ["heap-growth"]), (5, [])])
def test_growth_before_a_hang_is_kept_and_saved(shakedown, trials, kinds):
    job = (*STAGED, f"tune:{trials}:keep", "deadlock")
    outcome = shakedown("run", "--stall", 1, "--save-history", "h.json", "--", *job)
    assert [kind for kind in outcome.kinds if kind.endswith("-growth")] == kinds
    assert (len(outcome.kinds), outcome.report.get("unseen")) == (len(kinds) + 1, None)
    assert shakedown("leak", "--history", "h.json").kinds == outcome.kinds


def test_without_marks_run_has_nothing_to_hold_against_a_job(shakedown):
    outcome = shakedown("run", "--", "true")
    assert outcome.status == 0
    assert "--mark" in outcome.report["notes"][0]
    assert shakedown("run", "--mark", "^trial", "--", "true").status == 3


def test_a_history_keeps_the_rules_of_its_run_and_takes_more(shakedown, built):
    command = ("--save-history", "h.json", "--", *built(SHAPES), "steady", 0)
    assert shakedown("run", "--mark", "^trial", "--min-growth", "1m", *command).status == 0
    again = ("leak", "--history", "h.json")
    assert shakedown(*again).status == 0
    assert shakedown(*again, "--min-growth", "90k").status == 1
    assert shakedown(*again, "--min-growth", "0", "--suppress", "run_trial").status == 0


def test_a_history_keeps_the_failure_of_its_job(shakedown):
    job = ("sh", "-c", "for i in $(seq 25); do echo trial; done; exit 7")
    assert shakedown(*LEAK, "--save-history", "h.json", "--", *job).status == 4
    assert shakedown("leak", "--history", "h.json").status == 4


@pytest.mark.parametrize(
    ("change", "complaint"),
    [
        ({"format": 2}, "newer shakedown"),
        ({"processes": []}, "not a leak history"),
        ({"samples": [{"trials": 2}, {"trials": 1}]}, '"trials"'),
        ({"processes": [{"last_sample": 9}]}, '"last_sample"'),
        ({"processes": [{"series": [{"resource": "tea"}]}]}, '"resource"'),
        ({"stacks": [{"id": 1, "frames": [0]}]}, '"frames"'),
    ],
)
def test_a_damaged_history_is_refused(shakedown, tmp_path, change, complaint):
    sound = {"format": 1, "samples": [{}], "processes": [{}]}
    (tmp_path / "sound.json").write_text(json.dumps(sound))
    (tmp_path / "bad.json").write_text(json.dumps(sound | change))
    assert shakedown("leak", "--history", "sound.json").status == 3
    outcome = shakedown("leak", "--history", "bad.json")
    assert outcome.status == 2
    assert complaint in outcome.stderr


@pytest.mark.parametrize(
    "arguments",
    [
        ("--history", "absent.json"),
        ("--history", "h.json", "--", "true"),
        ("--save-history", "absent/h.json", "--", "touch", "ran"),
        ("--min-growth", "lots", "--", "touch", "ran"),
    ],
)
def test_bad_usage_is_refused_before_the_job_runs(shakedown, tmp_path, arguments):
    assert shakedown("leak", *arguments).status == 2
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(("dumpable", "status"), [(0, 3), (1, 0)])
def test_a_worker_that_hidepid_hides_is_named(tmp_path, dumpable, status):
    worker = f"import ctypes; ctypes.CDLL(None).prctl(4, {dumpable})"
    worker += "\nfor _ in range(30): print('trial')"
    job = ["sh", "-c", shlex.join([sys.executable, "-c", worker]) + "; true"]
    watch = ["setpriv", "--bounding-set=-all", "--inh-caps=-all", str(SHAKEDOWN), *LEAK, "--", *job]
    script = f"mount -t proc -o hidepid=ptraceable proc /proc || exit 77; {shlex.join(watch)}"
    command = ["unshare", "-rmpf", "--kill-child", "sh", "-c", script]
    done = subprocess.run(command, capture_output=True, text=True, cwd=tmp_path, timeout=60)
    if done.returncode == 77 or "unshare:" in done.stderr:
        pytest.skip("no /proc of our own can be mounted here")
    assert done.returncode == status, done.stderr
    assert ("hidepid" in done.stderr) == (status == 3)
