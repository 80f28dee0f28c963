"""The installed targets: clean as they are, and able to find the defects that are put back."""

import json
import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest
from sdtest import LIBEXEC, ROOT, SHAKEDOWN

pytestmark = pytest.mark.usefixtures("installed_targets")

FOUNDING = [
    "unreleased-args",
    "fork-thread-pool",
    "worker-growth",
    "stale-stream",
    "signature-double-release",
    "signature-dangling-closure",
]
DEFECTS = re.findall(r'X\(\w+, "([a-z-]+)"\)', (ROOT / "harness/runtime/defect.h").read_text())
SOURCES = {path.stem: path.read_text() for path in (ROOT / "fuzz" / "targets").glob("*.c")}
OF_RUNTIME = {name for name, text in SOURCES.items() if "// Links: mrt\n" in text}


@pytest.mark.parametrize(
    "wanted", [OF_RUNTIME, pytest.param(set(SOURCES), marks=pytest.mark.nightly)]
)
def test_every_target_is_listed_for_both_engines_with_seeds(shakedown, wanted):
    targets = shakedown("fuzz", "list").report["targets"]
    assert "streams" in wanted and wanted <= {target["name"] for target in targets} <= set(SOURCES)
    for target in targets:
        assert sorted(target["programs"]) == ["afl", "libfuzzer"]
        assert list(Path(target["corpora"], "seeds").iterdir())


def test_a_short_seeded_campaign_finds_nothing(shakedown, engine):
    words = ["--dir", "c", "--time", 2, "--seed", 1, "--engine", engine]
    outcome = shakedown("fuzz", "run", *words, timeout=600)
    assert (outcome.status, outcome.errors) == (0, [])
    listed = [target["name"] for target in shakedown("fuzz", "list").report["targets"]]
    assert sorted(lane["target"] for lane in outcome.report["coverage"]) == listed


def rediscover(shakedown, tmp_path, defect, engine, *targets):
    words = ["--dir", "c", "--time", "5m", "--jobs", 1, "--defect", defect, "--engine", engine]
    outcome = shakedown("fuzz", "run", *targets, *words, timeout=420)
    assert outcome.status == 1
    finding = outcome.errors[0]
    assert finding["steps"] and not finding["from_corpus"]
    # The file alone is enough, under any name.
    nameless = shutil.copy(finding["input"], tmp_path / "nameless")
    for path in (finding["input"], nameless):
        assert shakedown("fuzz", "repro", path, "--defect", defect).status == 1
        assert shakedown("fuzz", "repro", path).status == 0
    return finding


def test_an_oracle_finds_a_defect(shakedown, tmp_path, engine):
    finding = rediscover(shakedown, tmp_path, "fork-thread-pool", engine, "thread_pool_fork")
    assert finding["kind"] == "fork-lost-threads"
    assert any("fork" in step for step in finding["steps"])
    other = shakedown("fuzz", "run", "--dir", "c", "--time", 1)
    assert other.status == 2 and "ran with --defect fork-thread-pool" in other.stderr


@pytest.mark.nightly
@pytest.mark.parametrize("defect", FOUNDING)
def test_a_founding_defect_is_rediscovered(shakedown, tmp_path, defect, engine):
    rediscover(shakedown, tmp_path, defect, engine)


@pytest.mark.parametrize(
    "defect",
    [d if d in FOUNDING else pytest.param(d, marks=pytest.mark.nightly) for d in DEFECTS],
)
def test_no_seed_is_a_reproducer(shakedown, defect):
    for target in shakedown("fuzz", "list").report["targets"]:
        if target["style"] == "sequence" or defect not in FOUNDING:
            # libFuzzer's thread that watches memory may hold a lock of ASan's when a target forks.
            command = [target["programs"]["libfuzzer"], "-rss_limit_mb=0"]
            command += Path(target["corpora"], "seeds").iterdir()
            subprocess.run(
                command, env={**os.environ, "MRT_DEFECT": defect}, timeout=300, check=True
            )


def test_streams_run_on_opencl(shakedown, tmp_path, monkeypatch):
    monkeypatch.setenv("POCL_CACHE_DIR", str(tmp_path / "pocl"))
    words = ["--device", "opencl", "--time", 1, "--engine", "libfuzzer"]
    outcome = shakedown("fuzz", "run", "streams", "--dir", "c", *words, timeout=600)
    assert outcome.status == 0 and outcome.report["runs"] > 0

    monkeypatch.setenv("OCL_ICD_VENDORS", str(tmp_path / "no-drivers"))
    for engine in "libfuzzer", "afl":
        absent = shakedown("fuzz", "run", "--dir", "d", *words[:-1], engine)
        assert absent.status == 3 and "cannot run" in absent.stderr


def test_the_corpora_cover_the_runtime(shakedown):
    files = shakedown("fuzz", "coverage", timeout=600).report["files"]
    for part in ["wire/", "object/", "device/stream", "device/cpu", "rpc/tracker/"]:
        counted = [f for f in files if f"harness/runtime/{part}" in f["path"]]
        share = sum(f["reached"] for f in counted) / sum(f["lines"] for f in counted)
        assert share >= 0.9, part


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["stream"], "Did you mean streams?"),
        (["--defect", "stale-steam"], "Did you mean stale-stream?"),
        (["objects", "--device", "opencl"], "objects uses no device"),
    ],
)
def test_a_mistake_is_refused(shakedown, words, message):
    outcome = shakedown("fuzz", "run", *words, "--dir", "c", "--time", 1)
    assert outcome.status == 2 and message in outcome.stderr


def test_a_missing_engine_is_never_clean(tmp_path):
    def run(*options):
        words = ["fuzz", "run", "objects", "--dir", "c", "--time", "0.1", "--json", "r.json"]
        subprocess.run([SHAKEDOWN, *words, *options], cwd=tmp_path, env={"PATH": str(LIBEXEC)})
        return json.loads((tmp_path / "r.json").read_text())

    assert "afl-fuzz is not on PATH" in run("--engine", "both")["unseen"][0]
    assert "left out AFL++" in run()["notes"][0]


def test_a_target_that_cannot_run_is_never_clean(tmp_path, engine):
    """Without a compiler on PATH, the modules target has no kernel to load."""
    (tmp_path / "afl-fuzz").symlink_to(shutil.which("afl-fuzz"))
    words = ["fuzz", "run", "modules", "--dir", "c", "--time", "0.1", "--engine", engine]
    ended = subprocess.run(
        [SHAKEDOWN, *words], cwd=tmp_path, env={"PATH": str(tmp_path)}, capture_output=True
    )
    assert ended.returncode == 3
    assert b"cannot run" in b" ".join(ended.stderr.split())
