"""Every program of corpora/hang gets its verdict, and is left alone if it is healthy."""

import json
import os
import shutil
import subprocess
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from hangtest import CASES, CORPUS, build
from sdtest import SHAKEDOWN, functions

NOBODY = 65534


def run_case(case, stage, user):
    folder = Path(tempfile.mkdtemp(dir=stage))
    folder.chmod(0o777)
    if case["file"].endswith(".py"):
        command = ["/usr/bin/python3", shutil.copy(CORPUS / case["file"], folder)]
    else:
        command = build(case["file"], folder)
    # Only a suspicion needs the timeout; for the rest it is a way out of a failing test.
    timeout = "4" if case["certainty"] == "suspected" else "90"
    options = ["--stall", "2", "--timeout", timeout, "--json", "report.json"]
    done = subprocess.run(
        [stage / "shakedown", "hang", *options, "--", *command],
        cwd=folder,
        env={"PATH": f"{stage}:/usr/bin:/bin", "TMPDIR": str(folder)},
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        user=user,
        timeout=180,
    )
    return done, json.loads((folder / "report.json").read_text())


@pytest.fixture(
    scope="module",
    params=[
        pytest.param(NOBODY if os.getuid() == 0 else None, id="user"),
        pytest.param(None, id="self", marks=pytest.mark.nightly),
    ],
)
def runs(request):
    """Most cases sleep, so several run at once; that also loads the machine, as it should."""
    with tempfile.TemporaryDirectory(dir="/tmp") as made, ThreadPoolExecutor(10) as pool:
        stage = Path(made)
        stage.chmod(0o755)
        shutil.copy(SHAKEDOWN, stage)
        wanted = {
            item.callspec.params.get("name")
            for item in request.session.items
            if hasattr(item, "callspec")
        }
        yield {
            name: pool.submit(run_case, case, stage, request.param)
            for name, case in CASES.items()
            if name in wanted
        }


@pytest.mark.parametrize("name", CASES)
def test_verdict(name, runs):
    case = CASES[name]
    done, report = runs[name].result()
    print(done.stderr)
    errors = [finding for finding in report["findings"] if finding["level"] == "error"]
    if case["expect"] == "clean":
        assert (done.returncode, report["verdict"], errors) == (0, "clean", [])
        return
    assert done.returncode == 1
    [finding] = errors
    assert finding["kind"] in case["expect"].split("|")
    assert finding["certainty"] == case["certainty"]
    assert set(case["mentions"].split(",")) - {"-"} <= functions(finding)
    assert finding["certainty"] == "suspected" or report["seconds"] < 90


def test_every_program_has_a_row():
    programs = {path.name for path in CORPUS.iterdir() if path.suffix in (".c", ".cc", ".py")}
    assert programs == set(CASES)
