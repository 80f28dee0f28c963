"""Every program of corpora/leak gets its known verdict, and every leak has a healthy twin."""

import shutil
import sys
import uuid
from concurrent.futures import ThreadPoolExecutor

import pytest
from leaktest import CORPUS, KINDS, MARK, PROGRAMS, check

LEAK = ("leak",)
RUN = ("run", "--min-growth", 0)


@pytest.fixture
def judged(shakedown):
    """Watches a command, and holds the history that it saves to the same report."""

    def watch(tool, *command):
        history = f"history-{uuid.uuid4().hex}.json"
        outcome = shakedown(*tool, *MARK, "--save-history", history, "--", *command)
        again = shakedown("leak", "--history", history)
        assert again.status == outcome.status
        assert again.report["findings"] == outcome.report["findings"]
        return outcome

    return watch


def kinds_under_each_tool():
    """`run` gets every eighth case in each test run, and the rest at night."""
    for number, case in enumerate(KINDS):
        name = f"{case['file']}-{case['case']}"
        yield pytest.param(LEAK, case, id=name)
        yield pytest.param(RUN, case, id=f"run-{name}", marks=[pytest.mark.nightly][: number % 8])


@pytest.mark.parametrize(("tool", "case"), list(kinds_under_each_tool()))
def test_each_kind_and_its_twin(judged, built, tool, case):
    command = (*built(CORPUS / "kinds" / case["file"]), case["case"])
    check(judged(tool, *command), case)
    if case["expect"] != "clean":
        check(judged(tool, *command, "cured"), {"expect": "clean"})


def test_unrelated_leaks_are_not_taken_for_parts_of_a_worker(judged, built):
    outcome = judged(LEAK, *built(CORPUS / "kinds" / "workers.c"), "unrelated")
    assert outcome.kinds == ["fd-growth", "heap-growth", "process-growth"]


@pytest.mark.parametrize(
    "tool", [LEAK, pytest.param(RUN, marks=pytest.mark.nightly)], ids=["leak", "run"]
)
def test_whole_programs(judged, built, tool):
    """They mostly sleep, so they run side by side."""

    def run(case):
        flags = case["cflags"].split() if case["cflags"] != "-" else []
        return judged(tool, *built(CORPUS / case["file"], *flags))

    with ThreadPoolExecutor(7) as pool:
        for case, outcome in zip(PROGRAMS, pool.map(run, PROGRAMS), strict=True):
            print(case["file"])
            check(outcome, case)


def test_python_is_known_under_any_name(shakedown, tmp_path):
    """Its garbage would otherwise be taken for a leak."""
    copy = shutil.copy(sys.executable, tmp_path / "tuner")
    job = (copy, CORPUS / "kinds/session.py", "tree")
    assert shakedown("leak", *MARK, "--", *job, "cured").status == 0
    assert shakedown("leak", *MARK, "--", *job).kinds == ["heap-growth"]
