"""Every program of corpora/leak gets its known verdict, and every leak has a healthy twin."""

import csv
import re
from concurrent.futures import ThreadPoolExecutor

import pytest
from sdtest import ROOT, functions

CORPUS = ROOT / "corpora" / "leak"
MARK = ("--mark", "^trial [0-9]+ done")


def table(path):
    with path.open() as text:
        return list(csv.DictReader(text, delimiter="\t", quoting=csv.QUOTE_NONE))


PROGRAMS = table(CORPUS / "cases.tsv")
KINDS = table(CORPUS / "kinds" / "cases.tsv")


def check(outcome, case):
    if case["expect"] == "clean":
        assert (outcome.status, outcome.report["verdict"]) == (0, "clean")
        return
    assert outcome.status == 1
    (finding,) = outcome.errors
    assert finding["kind"] in case["expect"].split("|")
    named = {re.sub(r"\(.*", "", function) for function in functions(finding)}
    assert set(case["mentions"].split(",")) - {"-"} <= named
    if case.get("per_trial", "-") != "-":
        assert finding["growth"]["per_trial"] == pytest.approx(float(case["per_trial"]), rel=0.3)


@pytest.mark.parametrize("case", KINDS, ids=lambda case: f"{case['file']}-{case['case']}")
def test_each_kind_and_its_twin(shakedown, built, case):
    command = (*built(CORPUS / "kinds" / case["file"]), case["case"])
    check(shakedown("leak", *MARK, "--", *command), case)
    if case["expect"] != "clean":
        check(shakedown("leak", *MARK, "--", *command, "cured"), {"expect": "clean"})


def test_unrelated_leaks_are_not_taken_for_parts_of_a_worker(shakedown, built):
    outcome = shakedown("leak", *MARK, "--", *built(CORPUS / "kinds" / "workers.c"), "unrelated")
    kinds = sorted(finding["kind"] for finding in outcome.errors)
    assert kinds == ["fd-growth", "heap-growth", "process-growth"]


def test_whole_programs(shakedown, built):
    """They mostly sleep, so they run side by side."""

    def run(case):
        flags = case["cflags"].split() if case["cflags"] != "-" else []
        return shakedown("leak", *MARK, "--", *built(CORPUS / case["file"], *flags))

    with ThreadPoolExecutor(7) as pool:
        for case, outcome in zip(PROGRAMS, pool.map(run, PROGRAMS), strict=True):
            print(case["file"])
            check(outcome, case)
