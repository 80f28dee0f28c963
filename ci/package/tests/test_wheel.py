"""The wheel, as an ordinary user gets it, and pip's build from source."""

import json
import os
import shutil
import subprocess
import sys
import zipfile
from xml.etree import ElementTree

import pytest
from sdtest import ROOT

pytestmark = [pytest.mark.nightly, pytest.mark.xdist_group("wheel")]

JOB = """import os, threading, shakedown
for trial in range(30):
    os.pipe()
    shakedown.mark()
threading.Event().wait()
"""


@pytest.fixture(scope="module")
def wheel():
    return ROOT / subprocess.check_output([ROOT / "ci/wheel"], text=True).splitlines()[-1]


def install(python, folder, *packages):
    subprocess.run([python, "-m", "venv", folder], check=True)
    subprocess.run([folder / "bin/pip", "install", "-q", *packages], check=True)
    return folder / "bin"


def check_run(programs, folder):
    (folder / "job.py").write_text(JOB)
    command = [programs / "shakedown", "run", "--json", "-", "--", programs / "python", "job.py"]
    report = json.loads(subprocess.run(command, cwd=folder, stdout=subprocess.PIPE).stdout)
    errors = {f["kind"]: json.dumps(f) for f in report["findings"] if f["level"] == "error"}
    assert errors.keys() == {"fd-growth", "no-waker"}
    assert "job.py:3" in errors["fd-growth"] and "job.py:5" in errors["no-waker"]


@pytest.mark.parametrize("version", ["3.9", "3.14"])
def test_one_wheel_serves_every_python(wheel, pythons, tmp_path, version):
    programs = install(pythons[version], tmp_path / "venv", wheel, "pytest")
    check_run(programs, tmp_path)
    shutil.copy(ROOT / "harness/python/tests/suites/hangs.py", tmp_path)
    command = [programs / "pytest", "--shakedown-leaks", "--junitxml=junit.xml", "hangs.py"]
    subprocess.run(command, cwd=tmp_path, env={**os.environ, "PATH": "/usr/bin:/bin"})
    suite = ElementTree.parse(tmp_path / "junit.xml").find("testsuite")
    assert (suite.get("tests"), suite.get("failures")) == ("7", "3")


def test_its_replay_catches_every_mode(wheel, tmp_path):
    programs = install(sys.executable, tmp_path / "venv", wheel)
    subprocess.run([programs / "shakedown", "replay"], cwd=tmp_path, check=True)


def test_each_library_in_it_has_a_notice(wheel):
    with zipfile.ZipFile(wheel) as archive:
        names = archive.namelist()
        notice = archive.read(next(name for name in names if name.endswith("/third-party/NOTICE")))
        libraries = [name.rsplit("/", 1)[1] for name in names if "/shakedown/lib/lib" in name]
        assert "libdw.so.1" in libraries
        assert not [library for library in libraries if f"{library}: ".encode() not in notice]
        assert "shakedown/py.typed" in names


def test_pip_builds_it_from_a_repository(tmp_path):
    check_run(install(sys.executable, tmp_path / "venv", f"git+{ROOT.as_uri()}"), tmp_path)
