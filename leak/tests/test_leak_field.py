"""Python programs modelled on public reports: each leak is one finding, at the line marked HERE."""

import csv
import re
import sys

import pytest
from sdtest import ROOT, functions

FIELD = ROOT / "corpora" / "leak" / "field"
with (FIELD / "cases.tsv").open() as table:
    CASES = {case["case"]: case for case in csv.DictReader(table, delimiter="\t")}
PLAIN = [name for name, case in CASES.items() if case["needs"] == "-"]


def check(shakedown, python, name):
    case, (script, *arguments) = CASES[name], name.split()
    outcome = shakedown("run", "--mark", "^trial", "--", python, FIELD / script, *arguments)
    if case["expect"] == "clean":
        assert outcome.status == 0
        return None
    assert outcome.kinds == case["expect"].split(",")
    assert set(case["mentions"].split(",")) - {"-"} <= set().union(*map(functions, outcome.errors))
    assert case["says"] == "-" or case["says"] in " ".join(f["advice"] for f in outcome.errors)
    assert all(f["culprit"]["name"].endswith(script) for f in outcome.errors)
    for number, line in enumerate((FIELD / script).read_text().splitlines(), 1):
        if re.search(rf"# HERE( {arguments[-1] if arguments else ''})?$", line):
            (finding,) = [f for f in outcome.errors if f"({script}:{number})" in f["summary"]]
            assert finding["series"][0]["place"] == f"{script}:{number}"
    fingerprints = {finding["fingerprint"] for finding in outcome.errors}
    assert len(fingerprints) == len(outcome.errors)
    return fingerprints


@pytest.mark.parametrize("name", PLAIN)
def test_programs_that_need_no_package(shakedown, name):
    check(shakedown, sys.executable, name)


@pytest.mark.nightly
@pytest.mark.parametrize("name", PLAIN)
def test_each_python_gives_the_same_fingerprints(shakedown, pythons, name):
    found = [
        check(shakedown, path, name) for version, path in pythons.items() if version != "3.14t"
    ]
    assert all(each == found[0] for each in found)


@pytest.mark.nightly
@pytest.mark.parametrize("name", [name for name in CASES if name not in PLAIN])
def test_real_libraries(shakedown, field_python, name):
    check(shakedown, field_python, name)


@pytest.mark.nightly
@pytest.mark.parametrize(("statement", "kinds"), [("kept += x", ["heap-growth"]), ("pass", [])])
def test_free_threaded_python_is_judged_by_resident_memory(shakedown, pythons, statement, kinds):
    loop = f"for t in range(60): x = [(t, i) for i in range(5000)]; {statement}; print('trial')"
    command = (pythons["3.14t"], "-c", f"import collections\nkept = collections.deque()\n{loop}")
    outcome = shakedown("run", "--mark", "^trial", "--", *command)
    assert (outcome.status, outcome.kinds) == (len(kinds), kinds)
