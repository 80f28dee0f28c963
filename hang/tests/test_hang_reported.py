"""Hangs modelled on public bug reports, and their healthy twins. See corpora/hang/README.md."""

import csv
import subprocess

import pytest
from hangtest import CORPUS
from sdtest import functions

pytestmark = pytest.mark.nightly

FOLDER = CORPUS / "reported"
with (FOLDER / "cases.tsv").open() as table:
    ROWS = {r["case"]: r for r in csv.DictReader(table, delimiter="\t", quoting=csv.QUOTE_NONE)}


@pytest.fixture(params=ROWS)
def case(request, field_python, tmp_path, monkeypatch):
    monkeypatch.setenv("GLOO_SOCKET_IFNAME", "lo")
    source = FOLDER / request.param
    if source.suffix == ".py":
        return ROWS[request.param], [field_python, source]
    compiler = "cc" if source.suffix == ".c" else "c++"
    subprocess.run([compiler, "-g", "-O1", "-pthread", source, "-o", tmp_path / "job"], check=True)
    return ROWS[request.param], [tmp_path / "job"]


def test_the_hang_is_named(shakedown, case):
    row, command = case
    timeout = 20 if row["needs"] == "-" else 60
    outcome = shakedown("hang", "--stall", 2, "--timeout", timeout, "--", *command)
    right = [f for f in outcome.errors if f["kind"] in row["expect"].split("|")]
    assert right, f"{outcome.kinds} is not {row['expect']}"
    names = {name.split("(")[0] for finding in right for name in functions(finding)}
    assert set(row["frames"].split(",")) <= names


def test_its_twin_is_left_to_finish(shakedown, case):
    outcome = shakedown("hang", "--stall", 2, "--timeout", 150, "--", *case[1], "--fixed")
    assert (outcome.status, outcome.kinds) == (0, [])
