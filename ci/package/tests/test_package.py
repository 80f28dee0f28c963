"""The Debian package, built from a clone that is then removed, and used by an ordinary user."""

import json
import os
import re
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest
from sdtest import ROOT

pytestmark = [pytest.mark.nightly, pytest.mark.xdist_group("package")]

NOBODY = 65534


def output(*argv, **more):
    return subprocess.check_output(argv, text=True, **more)


@pytest.fixture(scope="module")
def folder():
    """One that every user can reach, which pytest's own are not."""
    with tempfile.TemporaryDirectory(dir="/tmp") as name:
        os.chmod(name, 0o755)
        yield Path(name)


@pytest.fixture(scope="module")
def package(folder):
    clone, build = folder / "clone", folder / "build"
    output("git", "clone", "-q", ROOT.as_uri(), clone)
    output("cmake", "-S", clone, "-B", build, "-DBUILD_TESTING=OFF", "-DSHAKEDOWN_FUZZ_TOOLS=OFF")
    output("cmake", "--build", build, "--parallel", str(os.cpu_count()))
    output("cpack", cwd=build)
    [built] = build.glob("shakedown_*.deb")
    kept = built.rename(folder / built.name)
    shutil.rmtree(clone)
    shutil.rmtree(build)
    return kept


@pytest.fixture(scope="module")
def root(package, folder):
    output("dpkg-deb", "--extract", package, folder / "root")
    return folder / "root"


@pytest.fixture
def as_user(root, folder):
    """Runs the packaged shakedown with nothing but a home folder, and returns its report."""
    home = Path(tempfile.mkdtemp(dir=folder))
    identity = {}
    if os.getuid() == 0:
        os.chown(home, NOBODY, NOBODY)
        identity = dict(user=NOBODY, group=NOBODY, extra_groups=[])

    def run(*words):
        argv = [root / "usr/bin/shakedown", *words, "--json", "report.json"]
        subprocess.run(argv, cwd=home, env={"PATH": "/usr/bin:/bin", "HOME": home}, **identity)
        return json.loads((home / "report.json").read_text())

    return run


def test_replay_works(as_user):
    report = as_user("replay")
    assert report["verdict"] == "clean"
    assert all(mode["caught"] and mode["cured_clean"] for mode in report["modes"])


@pytest.mark.parametrize("engine", ["libfuzzer", "afl"])
def test_fuzzing_works(as_user, engine):
    campaign = ["fuzz", "run", "streams", "--engine", engine]
    assert as_user(*campaign, "--dir", "healthy", "--time", "5")["verdict"] == "clean"
    [find, *_] = as_user(*campaign, "--dir", "d", "--time", "5m", "--defect", "stale-stream")[
        "findings"
    ]
    assert any(frame.get("line") for stack in find["stacks"] for frame in stack["frames"])


def test_it_depends_on_the_package_of_each_library(package, root):
    programs = [p for p in root.rglob("*") if p.is_file() and p.read_bytes()[:4] == b"\x7fELF"]
    needed = set(re.findall(r"NEEDED +(\S+)", output("objdump", "-p", *programs)))
    depends = output("dpkg-deb", "--field", package, "Depends")
    names = {each.split()[0] for each in depends.split(",")}
    assert "libdw.so.1" in needed
    for library in needed:
        owners = re.findall(r"^[^: ]+", output("dpkg-query", "--search", f"*/{library}"), re.M)
        assert names & set(owners), library
    recommended = output("dpkg-deb", "--field", package, "Recommends")
    assert all(tool in recommended and tool not in names for tool in ("gcc", "llvm-14", "valgrind"))


def test_nothing_refers_to_where_it_was_built(root, folder):
    files = [path for path in root.rglob("*") if not path.is_dir()]
    assert root / "usr/share/man/man1/shakedown.1" in files
    assert not [path for path in files if path.is_symlink()]
    assert not [path for path in files if bytes(folder) in path.read_bytes()]
