"""CPython's own tests end the same under the shim as alone: reading frames harms no host."""

import subprocess
import sys
from xml.etree import ElementTree

import pytest

MODULES = ["frame", "code", "generators", "coroutines", "gc", "thread", "threading"]


def results(path):
    ends = ("failure", "error", "skipped")
    cases = ElementTree.parse(path).iter("testcase")
    return {case.get("name"): [part.tag for part in case if part.tag in ends] for case in cases}


def compare(shakedown, python, folder):
    command = [python, "-m", "test", *(f"test_{name}" for name in MODULES), "--junit-xml"]
    alone = subprocess.run([*command, folder / "alone.xml"], cwd=folder, timeout=800)
    watched = shakedown("leak", "--", *command, folder / "watched.xml", timeout=800)
    assert ("failure" in watched.report) == bool(alone.returncode)
    assert "Python frames" not in watched.stderr
    expected = results(folder / "alone.xml")
    assert sum(not ends for ends in expected.values()) > 300
    assert results(folder / "watched.xml") == expected


@pytest.mark.nightly
def test_the_systems_python_passes_its_own_tests(shakedown, tmp_path):
    compare(shakedown, sys.executable, tmp_path)
