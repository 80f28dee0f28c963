"""The plans that found bugs in real libraries still do, on the versions that they were found in."""

import os
import re
import subprocess

import pytest
from sdtest import ROOT

PLANS = sorted((ROOT / "corpora/job/field").glob("*.plan"))
VERSION_OF = """
import importlib.metadata, platform, sys
name = sys.argv[1]
print(platform.python_version() if name == "python" else importlib.metadata.version(name))
"""


@pytest.mark.nightly
@pytest.mark.parametrize("plan", PLANS, ids=lambda plan: plan.stem)
def test_a_known_bug_repeats(shakedown, field_python, monkeypatch, plan):
    if "tvm" not in plan.stem:
        monkeypatch.setenv("PATH", str(field_python.parent), prepend=os.pathsep)
    [found_in] = re.findall(r"^# found in (.*)", plan.read_text(), re.MULTILINE)
    for name, version in map(str.split, found_in.split(",")):
        here = subprocess.check_output(["python3", "-c", VERSION_OF, name], text=True).strip()
        if here != version:
            pytest.skip(f"the plan names stacks of {name} {version}, and this is {here}")
    [finding] = shakedown("fuzz", "repro", plan, timeout=1800).errors
    assert finding["class"] != "none"


def test_each_plan_is_in_the_manual():
    listed = re.findall(r"^\| `([a-z-]+)`", (ROOT / "docs/bugs-found.md").read_text(), re.MULTILINE)
    assert sorted(listed) == sorted(plan.stem for plan in PLANS)
