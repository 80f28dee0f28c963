"""Baselines of real programs: each accepts what was accepted, and nothing else."""

import shlex
import shutil

import pytest
from sdtest import ROOT

RELEASE = ROOT / "corpora/released/2b6898e"
TUNER = """\
results, plans, sizes = [], [], ({results}, {plans})
def remember(): results.append(bytes(sizes[0]))
def plan(): plans.append(bytearray(sizes[1]))
for trial in range(40):
    {calls}
    print("trial", trial)
"""


@pytest.fixture
def gate(shakedown, tmp_path):
    """Runs the gate on a tuner that keeps so many bytes of each kind with each trial."""
    (tmp_path / "shakedown.yml").write_text(
        "format: 1\nchecks:\n  - name: python grows\n"
        '    leak: {command: /usr/bin/python3 tune.py, mark: "^trial"}\n'
    )

    def run_gate(*arguments, results=0, plans=0, preamble=""):
        calls = "\n    ".join(["remember()"] * bool(results) + ["plan()"] * bool(plans))
        script = TUNER.format(results=results, plans=plans, calls=calls)
        (tmp_path / "tune.py").write_text(preamble + script)
        return shakedown("gate", *arguments)

    return run_gate


def test_accepting_one_python_leak_accepts_no_other(gate):
    assert gate("--accept", "small", results=2000).status == 0
    assert gate(results=2000, preamble="# Every line moves down.\n").status == 0
    [other] = gate(results=2000, plans=2000).errors
    assert "tune.py:3" in other["summary"]


def test_an_accepted_leak_that_gets_much_worse_fails(gate):
    assert gate("--accept", "small", results=2000).status == 0
    assert gate(results=3000).status == 0
    outcome = gate(results=50_000)
    [worse] = outcome.errors
    assert "the baseline accepted" in worse["seen"][-1]
    assert outcome.report["baseline"]["stale"] == []


def test_a_broad_entry_of_format_1_is_pointed_out_until_it_is_narrowed(gate, tmp_path):
    shutil.copy(RELEASE / "shakedown-baseline.yml", tmp_path)
    outcome = gate(results=50_000, plans=50_000)
    assert (outcome.status, outcome.report["baseline"]["broad"]) == (0, ["1959c708e61b1f21"])
    [note] = [note for note in outcome.report["notes"] if "too broad" in note]
    _, _, *arguments = shlex.split(note.splitlines()[-1])

    assert gate(*arguments, results=50_000).status == 0
    outcome = gate(results=50_000)
    assert (outcome.status, outcome.report["baseline"]["broad"]) == (0, [])
    assert outcome.report["findings"][0]["accepted"] == {"reason": "known"}
    assert gate(results=50_000, plans=50_000).kinds == ["heap-growth"]


def test_an_entry_of_format_1_accepts_each_part_of_what_was_one_finding(shakedown, tmp_path):
    # The release called this growth of mappings: the arenas of the small objects are the most.
    (tmp_path / "tune.py").write_text(
        "kept = []\nfor trial in range(40):\n"
        "    kept.append([(i, trial, 1.5 * i) for i in range(9000)])\n"
        "    kept.append(bytes(20000))\n    print('trial', trial, flush=True)\n"
    )
    shutil.copy(RELEASE / "shakedown.yml", tmp_path)
    (tmp_path / "shakedown-baseline.yml").write_text(
        "format: 1\naccepted: [{fingerprint: f0c711da49aef6cd, reason: known}]\n"
    )
    outcome = shakedown("gate", "--only", "python grows")
    assert outcome.status == 0
    assert sum("accepted" in finding for finding in outcome.report["findings"]) >= 2


def test_a_finding_without_a_place_is_not_accepted(shakedown, tmp_path):
    (tmp_path / "shakedown.yml").write_text(
        "format: 1\nchecks:\n  - name: stops\n"
        "    hang: {command: \"sh -c 'kill -STOP $$'; true\", stall: 0.5}\n"
    )
    outcome = shakedown("gate", "--accept", "known")
    assert outcome.kinds == ["stopped-peer"]
    assert "was not accepted" in " ".join(outcome.report["notes"])
    assert "fingerprint" not in (tmp_path / "shakedown-baseline.yml").read_text()


@pytest.mark.parametrize(
    ("program", "fingerprint"),
    [
        ("rpc_session.py", "95e61ba92dc70ecc"),
        ("join_before_get.py", "6ae43c92db4bba30"),
        ("dead_producer.py", "d2649fa7c2220f9c"),
        ("nested_submit.py", "713d614a64b25663"),  # as written with py-spy
    ],
)
def test_an_entry_of_format_1_accepts_its_python_hang(shakedown, tmp_path, program, fingerprint):
    (tmp_path / "shakedown-baseline.yml").write_text(
        f"format: 1\naccepted: [{{fingerprint: {fingerprint}, reason: known}}]\n"
    )
    shutil.copy(ROOT / "corpora/hang" / program, tmp_path)
    (tmp_path / "shakedown.yml").write_text(
        "format: 1\nchecks:\n  - name: hangs\n"
        f"    hang: {{command: /usr/bin/python3 {program}, stall: 1}}\n"
    )
    outcome = shakedown("gate")
    assert (outcome.status, outcome.report["baseline"]["broad"]) == (0, [fingerprint])
