"""Builds the stand-in driver, and programs against it."""

import functools
import os
import subprocess

import pytest
from sdtest import ROOT


@pytest.fixture(scope="session")
def build(tmp_path_factory):
    """Compiles a source of corpora/cuda into one folder, and gives the file."""
    folder = tmp_path_factory.mktemp("cuda")

    @functools.cache
    def compile_to(name, source, *flags):
        command = ["gcc", "-g", "-O1", "-pthread", ROOT / "corpora/cuda" / source, "-o", name]
        subprocess.run([*command, *flags], check=True, cwd=folder, env={"PATH": os.environ["PATH"]})
        return folder / name

    return compile_to


@pytest.fixture
def driver(build, monkeypatch):
    # With frame pointers and no symbols, it is as hard to unwind as it can be.
    flags = ("-shared", "-fPIC", "-Wl,-Bsymbolic,-soname,libcuda.so.1", "-O0", "-s")
    library = build("libcuda.so.1", "driver.c", *flags)
    monkeypatch.setenv("LD_LIBRARY_PATH", str(library.parent), prepend=os.pathsep)
    return library


@pytest.fixture
def linked(build, driver):
    return lambda name: build(name, f"{name}.c", driver)
