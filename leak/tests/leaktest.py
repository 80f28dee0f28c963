"""The programs of corpora/leak, and the verdict that each must get."""

import csv
import re

import pytest
from sdtest import ROOT, functions

CORPUS = ROOT / "corpora" / "leak"
MARK = ("--mark", "^trial [0-9]+ done", "--linger", 0)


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
    finding, *others = outcome.errors
    # That one's record has fields from two lines, and is a reused dict that has no stack.
    assert len(others) <= (case["file"] == "tuning_session.py")
    assert finding["kind"] in case["expect"].split("|")
    named = {re.sub(r"\(.*", "", function) for function in functions(finding)}
    assert set(case["mentions"].split(",")) - {"-"} <= named
    if case.get("per_trial", "-") != "-":
        assert finding["growth"]["per_trial"] == pytest.approx(float(case["per_trial"]), rel=0.3)
