"""Every program of corpora/hang gets its verdict, and is left alone if it is healthy."""

import json
import os
import shutil
import subprocess
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from hangtest import CASES, CORPUS, TIMEOUT_S, build, check
from sdtest import PREFIX, Outcome

NOBODY = 65534 if os.getuid() == 0 else None
HANGING = [name for name, case in CASES.items() if case["expect"] != "clean"]
nightly = pytest.mark.nightly


def prepare(name, stage):
    if name.endswith(".py"):
        return ["/usr/bin/python3", shutil.copy(CORPUS / name, stage)]
    return build(name, stage)


def run_case(name, way, command, stage):
    """The ways: as an ordinary `user`, as `self`, under `run`, and with irrelevant `changes`."""
    folder = Path(tempfile.mkdtemp(dir=stage))
    folder.chmod(0o777)
    timeout = "4" if CASES[name]["certainty"] == "suspected" else str(TIMEOUT_S)
    options = ["--stall", "2", "--timeout", timeout, "--json", "report.json"]
    wrapper = ["sh", "-c", 'LD_PRELOAD="$0" "$@"; exit $?', stage / "irrelevant"]
    done = subprocess.run(
        [stage / "bin" / "shakedown", "run" if way == "run" else "hang", *options, "--"]
        + (wrapper if way == "changes" else [])
        + command.result(),
        cwd=folder,
        env={"PATH": "/usr/bin:/bin", "TMPDIR": str(folder)},
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        user=None if way == "self" else NOBODY,
        timeout=180,
    )
    report = json.loads((folder / "report.json").read_text())
    return Outcome(done.returncode, done.stdout, done.stderr, report)


@pytest.fixture(scope="module")
def runs(request):
    """Most cases sleep, so several run at once; that also loads the machine, as it should."""
    wanted = [
        item.callspec.params
        for item in request.session.items
        if item.module is request.module and hasattr(item, "callspec")
    ]
    keys = [(params["name"], way) for params in wanted for way in ("user", params.get("way"))]
    with (
        tempfile.TemporaryDirectory(dir="/tmp") as made,
        ThreadPoolExecutor(2) as compilers,
        ThreadPoolExecutor(10) as pool,
    ):
        stage = Path(made)
        stage.chmod(0o755)
        for part in [PREFIX / "bin" / "shakedown", *PREFIX.glob("lib*/**/libshakedown-shim.so")]:
            copy = stage / part.relative_to(PREFIX)
            copy.parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(part, copy)
        build("irrelevant.c", stage, "-shared", "-fPIC")
        names = dict.fromkeys(name for name, _ in keys)
        commands = {name: compilers.submit(prepare, name, stage) for name in names}
        yield {
            (name, way): pool.submit(run_case, name, way, commands[name], stage)
            for name, way in dict.fromkeys(keys)
            if way
        }


def verdict_of(name, run):
    outcome = run.result()
    print(outcome.stderr)
    return check(outcome, CASES[name])


def identity(finding):
    """Its kind, and its culprit by name and by where the chain passes through it."""
    if not finding:
        return None
    places = {node["where"] for node in finding["graph"]["nodes"] if node["culprit"]}
    has_fixed_place = finding["kind"] not in ("spin", "fork-lost-threads")
    return finding["kind"], finding["culprit"]["name"], places if has_fixed_place else None


@pytest.mark.parametrize("name", CASES)
def test_verdict(name, runs):
    verdict_of(name, runs[name, "user"])


@pytest.mark.parametrize(
    ("name", "way"),
    [
        pytest.param(name, way, marks=[] if way == "changes" and name in HANGING else [nightly])
        for way in ("changes", "run", "self")
        for name in CASES
    ],
)
def test_same_verdict(name, way, runs):
    usual, other = (verdict_of(name, runs[name, each]) for each in ("user", way))
    assert identity(other) == identity(usual)


def test_every_program_has_a_row():
    programs = {path.name for path in CORPUS.iterdir() if path.suffix in (".c", ".cc", ".py")}
    assert programs == set(CASES)
