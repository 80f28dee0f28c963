"""Builds each test program once."""

import functools
import subprocess
import sys

import pytest


@pytest.fixture(scope="session")
def built(tmp_path_factory):
    """Gives the command that runs a C, C++ or Python source."""

    @functools.cache
    def build(source, *flags, compiler=None):
        if source.suffix == ".py":
            return (sys.executable, source)
        program = tmp_path_factory.mktemp("built") / source.stem
        compiler = compiler or ("g++" if source.suffix == ".cc" else "gcc")
        command = [compiler, "-gdwarf-4", "-O1", "-w", "-pthread", source, "-o", program, *flags]
        subprocess.run(command, check=True)
        return (program,)

    return build


@pytest.fixture(autouse=True)
def plain_environment(tmp_path_factory, monkeypatch):
    monkeypatch.delenv("PYTHONUNBUFFERED", raising=False)
    monkeypatch.setenv("POCL_CACHE_DIR", str(tmp_path_factory.getbasetemp() / "pocl"))
