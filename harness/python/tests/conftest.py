import json
import os
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path
from xml.etree import ElementTree

import pytest
from sdtest import PREFIX

HERE = Path(__file__).parent
collect_ignore = ["suites"]


@pytest.fixture(autouse=True)
def package(monkeypatch):
    """As if it were installed."""
    monkeypatch.setenv("PYTHONPATH", str(HERE.parent))
    monkeypatch.setenv("PYTEST_PLUGINS", "shakedown.plugin")
    monkeypatch.setenv("PATH", str(PREFIX / "bin"), prepend=os.pathsep)


@dataclass
class Session:
    status: int
    output: str
    cases: list  # of the JUnit file: (name, "passed" or the element's tag, its text)
    report: dict

    @property
    def results(self):
        names = [name for name, _, _ in self.cases]
        assert len(names) == len(set(names)), "a test is listed twice"
        return {name: result for name, result, _ in self.cases}

    @property
    def failures(self):
        return {name: text for name, result, text in self.cases if result in ("failure", "error")}


def read_cases(path):
    for case in ElementTree.parse(path).iter("testcase") if path.exists() else ():
        ends = [child for child in case if child.tag in ("failure", "error", "skipped")]
        yield case.get("name"), *((ends[0].tag, ends[0].text) if ends else ("passed", ""))


@pytest.fixture
def project(tmp_path):
    folder = tmp_path / "project"
    shutil.copytree(HERE / "suites", folder)
    (folder / "pytest.ini").write_text("[pytest]\n")
    return folder


@pytest.fixture
def run_pytest(project):
    def run(*arguments, launcher=(sys.executable, "-m", "pytest")):
        junit, report = project / "junit.xml", project / "report.json"
        junit.unlink(missing_ok=True)
        if any(word.startswith("--shakedown") for word in arguments):
            arguments = (f"--shakedown-json={report}", *arguments)
        done = subprocess.run(
            [*launcher, f"--junitxml={junit}", *arguments],
            cwd=project,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            timeout=240,
        )
        print("\n".join(line[:300] for line in done.stdout.splitlines()))
        parsed = json.loads(report.read_text()) if report.exists() else {}
        return Session(done.returncode, done.stdout, list(read_cases(junit)), parsed)

    return run
