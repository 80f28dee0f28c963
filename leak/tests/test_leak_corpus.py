"""Every program of corpora/leak gets its known verdict, and every leak has a healthy twin."""

import csv
import re
import uuid
from concurrent.futures import ThreadPoolExecutor

import pytest
from sdtest import ROOT, functions

CORPUS = ROOT / "corpora" / "leak"
MARK = ("--mark", "^trial [0-9]+ done", "--linger", 0)
LEAK = ("leak",)
RUN = ("run", "--min-growth", 0)


def table(path):
    with path.open() as text:
        return list(csv.DictReader(text, delimiter="\t", quoting=csv.QUOTE_NONE))


PROGRAMS = table(CORPUS / "cases.tsv")
KINDS = table(CORPUS / "kinds" / "cases.tsv")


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


def check(outcome, case):
    if case["expect"] == "clean":
        assert (outcome.status, outcome.report["verdict"]) == (0, "clean")
        return
    assert outcome.status == 1
    finding, *others = outcome.errors
    # That one's record has fields from two lines, and is a reused dict that has no stack.
    assert len(others) <= (case["file"] == "tuning_session.py")
    assert finding["kind"] in case["expect"].split("|")
    named = {re.sub(r"\(.*", "", function) for function in functions(finding)}
    assert set(case["mentions"].split(",")) - {"-"} <= named
    if case.get("per_trial", "-") != "-":
        assert finding["growth"]["per_trial"] == pytest.approx(float(case["per_trial"]), rel=0.3)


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
