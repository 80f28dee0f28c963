"""The reader of Python's frames, against each interpreter's own headers and tracebacks."""

import subprocess
import sys
from pathlib import Path

import pytest
from sdtest import ROOT

PROGRAMS = ROOT / "corpora" / "python"
READER = ROOT / "harness" / "process" / "python"
VERSIONS = ["3.9", "3.10", "3.11", "3.12", "3.13", "3.14", "3.14t"]


def check_from_inside(python, folder):
    ask = "import sysconfig; print(sysconfig.get_config_var('INCLUDEPY'))"
    headers = Path(subprocess.check_output([python, "-c", ask], text=True).strip())
    includes = [ROOT / "harness", headers, headers / "internal", headers / "internal" / "mimalloc"]
    sources = [PROGRAMS / "layout.c", READER / "layout.c", READER / "frames.c"]
    library = folder / "reader.so"
    flags = [f"-I{path}" for path in includes]
    subprocess.run(["cc", "-shared", "-fPIC", *flags, *sources, "-o", library], check=True)
    subprocess.run([python, PROGRAMS / "inside.py", library], check=True)


def test_layout_lines_and_names_agree_with_the_interpreter(tmp_path):
    check_from_inside(sys.executable, tmp_path)


@pytest.mark.nightly
@pytest.mark.parametrize("version", VERSIONS)
def test_they_agree_with_every_version(version, pythons, tmp_path):
    check_from_inside(pythons[version], tmp_path)
