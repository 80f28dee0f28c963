"""Another project can build against the installed libmrt, wherever that has been moved."""

import shlex
import subprocess
from pathlib import Path

import pytest
from sdtest import PREFIX

CONSUMER = Path(__file__).parent / "consumer"


def output(*argv, **more):
    return subprocess.check_output(argv, text=True, **more)


@pytest.fixture
def installed(tmp_path):
    output("cmake", "--install", PREFIX, "--component", "library", "--prefix", tmp_path / "first")
    return (tmp_path / "first").rename(tmp_path / "moved")


def test_with_cmake(installed, tmp_path):
    build = tmp_path / "build"
    output("cmake", "-S", CONSUMER, "-B", build, f"-DCMAKE_PREFIX_PATH={installed}")
    output("cmake", "--build", build)
    assert output(build / "consumer") == "3\n"


def test_with_pkg_config(installed, tmp_path, monkeypatch):
    monkeypatch.setenv("PKG_CONFIG_PATH", str(installed / "lib/pkgconfig"))
    flags = shlex.split(output("pkg-config", "--cflags", "--libs", "mrt"))
    # With the whole archive, every library that any part needs must be among the flags.
    whole = ["-Wl,--whole-archive", installed / "lib/libmrt.a", "-Wl,--no-whole-archive"]
    output("cc", CONSUMER / "main.c", *whole, *flags, "-o", tmp_path / "consumer")
    assert output(tmp_path / "consumer") == "3\n"

    headers = "".join(f'#include "{path}"\n' for path in installed.rglob("*.h"))
    output("cc", "-fsyntax-only", "-xc", "-", *flags, input=headers)
