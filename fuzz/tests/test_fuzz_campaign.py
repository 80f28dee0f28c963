"""Campaigns on a user's own programs: the folder, failures of the engine, shards and limits."""

import json
import os
import pty
import shutil
import signal
import subprocess
from pathlib import Path

import pytest
from sdtest import SHAKEDOWN, own_processes, wait_until


def corpus_of(tmp_path, shard=1):
    return list((tmp_path / f"c/shards/{shard}/corpus/planted").glob("[!.]*"))


def saved_runs(tmp_path):
    state = tmp_path / "c/shards/1/state.json"
    return state.exists() and sum(lane["runs"] for lane in json.loads(state.read_text())["lanes"])


@pytest.fixture
def start(background, tmp_path):
    """Starts a long campaign, and waits until it has saved some progress."""

    def run(program, *options, **popen):
        words = ["fuzz", "run", program, "--dir", "c", "--time", "10m", "--jobs", 1, *options]
        campaign = background(SHAKEDOWN, *words, "--json", "r.json", cwd=tmp_path, **popen)
        wait_until(lambda: saved_runs(tmp_path), "the first runs")
        return campaign

    return run


def test_both_engines_share_a_corpus(shakedown, build_planted, tmp_path):
    programs = [build_planted("libfuzzer"), build_planted("afl")]
    outcome = shakedown("fuzz", "run", *programs, "--dir", "c", "--time", 1, "--jobs", 2)
    assert (outcome.status, outcome.report["findings"]) == (0, [])
    lanes = outcome.report["coverage"]
    assert sorted(lane["engine"] for lane in lanes) == ["afl", "libfuzzer"]
    for lane in lanes:
        assert lane["runs"] > 0 and len(lane["seconds"]) == len(lane["edges"])
        assert lane["edges"] == sorted(lane["edges"]) and lane["edges"][-1] > 0
    assert os.listdir(tmp_path / "c/shards/1/corpus") == ["planted"]
    assert not os.listdir(tmp_path / "c/shards/1/turns")


def kill_and_list_segments(campaign):
    """The shared memory that its processes leave behind."""
    makers = set(own_processes())
    os.killpg(campaign.pid, signal.SIGKILL)
    campaign.wait()
    wait_until(lambda: not own_processes(), "the engine's end")
    segments = [row.split() for row in Path("/proc/sysvipc/shm").read_text().splitlines()[1:]]
    return [row for row in segments if int(row[4]) in makers]


@pytest.mark.nightly
def test_a_killed_newer_afl_leaves_no_memory(start, build_planted, tmp_path, monkeypatch):
    """The installed one, with its start-up line as AFL++ 4.20 words it."""
    reword = "sed -u 's/fork server is up/new fork server model v1 is up/'"
    newer = tmp_path / "afl-fuzz"
    newer.write_text(f'#!/bin/bash\nexec {shutil.which("afl-fuzz")} "$@" > >({reword})\n')
    newer.chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path), prepend=os.pathsep)
    assert not kill_and_list_segments(start(build_planted("afl")))


def test_a_killed_campaign_resumes(start, shakedown, planted, tmp_path):
    assert not kill_and_list_segments(start(planted))
    before = saved_runs(tmp_path)
    assert shakedown("fuzz", "merge", "--dir", "c").status == 3

    outcome = shakedown("fuzz", "run", planted, "--dir", "c", "--time", 0.1, "--jobs", 1)
    assert outcome.status == 0 and outcome.report["runs"] > before
    assert corpus_of(tmp_path) and not os.listdir(tmp_path / "c/shards/1/turns")
    assert shakedown("fuzz", "merge", "--dir", "c").status == 0


def test_a_kill_before_triage_loses_no_find(
    background, shakedown, build_planted, seeds, tmp_path, monkeypatch
):
    # This bug takes seconds to confirm, so the kill comes first.
    monkeypatch.setenv("PLANTED", "deadlock")
    words = ["fuzz", "run", build_planted("libfuzzer"), "--dir", "c", "--input-timeout", 1]
    campaign = background(SHAKEDOWN, *words, "--time", "10m", "--jobs", 1, cwd=tmp_path)
    saved = wait_until(
        lambda: [f for f in tmp_path.glob("c/shards/1/turns/*/failing/*") if f.stat().st_size],
        "a failing input",
    )
    contents = saved[0].read_bytes()
    os.killpg(campaign.pid, signal.SIGKILL)
    monkeypatch.setenv("PLANTED", "free")
    [finding] = shakedown(*words, "--time", "2m", "--until-find").errors
    assert (Path(finding["input"]).parent / "original").read_bytes() == contents


def test_an_interrupt_is_inconclusive_and_shows_live_status(start, shakedown, planted, tmp_path):
    ours, theirs = pty.openpty()
    campaign = start(planted, stderr=theirs, env={**os.environ, "TERM": "xterm"})
    os.close(theirs)
    shown = b""
    while b"runs/s" not in shown:
        shown += os.read(ours, 4096)
    campaign.send_signal(signal.SIGINT)
    assert campaign.wait(60) == 3
    os.close(ours)
    assert b"edges, the last found" in shown
    assert "the same command resumes" in json.loads((tmp_path / "r.json").read_text())["unseen"][0]


def test_an_engine_that_dies_is_an_error(start, planted, tmp_path):
    campaign = start(planted)
    starts = ("afl-fuzz", f"{planted} -timeout")
    [engine] = [pid for pid, words in own_processes().items() if words.startswith(starts)]
    os.kill(engine, signal.SIGKILL)
    assert campaign.wait(60) == 3
    assert "killed by SIGKILL" in json.loads((tmp_path / "r.json").read_text())["unseen"][0]


def test_an_engine_that_executes_nothing_is_an_error(shakedown, engine):
    outcome = shakedown("fuzz", "run", "/bin/true", "--engine", engine, "--dir", "c", "--time", 60)
    assert outcome.status == 3
    assert {"libfuzzer": "executed nothing", "afl": "No instrumentation"}[engine] in outcome.stderr


def test_one_shard_has_one_writer(start, shakedown, build_planted):
    program = build_planted("libfuzzer")
    start(program)
    outcome = shakedown("fuzz", "run", program, "--dir", "c", "--time", 1)
    assert outcome.status == 2 and "another campaign is running" in outcome.stderr


def test_shards_exchange_and_merge(shakedown, build_planted, seeds, tmp_path, monkeypatch):
    def run(shard, *options):
        words = ["--dir", "c", "--time", 0.1, "--jobs", 1, "--shard", f"{shard}/3", *options]
        return shakedown("fuzz", "run", build_planted("libfuzzer"), *words)

    first = run(1, "--seeds", seeds(b"harmless at first !?"))
    partial = shakedown("fuzz", "merge", "--dir", "c")
    assert (first.status, partial.status) == (0, 3)
    assert "shard 2 of 3 left nothing" in partial.report["unseen"][0]

    monkeypatch.setenv("PLANTED", "free")
    others = [run(2), run(3)]
    assert all(other.errors[0]["from_corpus"] for other in others)
    merged = shakedown("fuzz", "merge", "--dir", "c")
    assert merged.kinds == ["memory-error"]
    assert merged.report["runs"] == sum(each.report["runs"] for each in [first, *others])


def test_pruning_keeps_the_coverage(shakedown, planted, build_planted, seeds, tmp_path):
    inputs = seeds(*(b"ab" * 200 + bytes([n]) * 2 for n in range(200, 250)), b"a", b"!")
    run = ["fuzz", "run", planted, "--dir", "c", "--time", 0.1, "--jobs", 1, "--seeds", inputs]
    assert shakedown(*run).status == 0
    counted = build_planted("libfuzzer", "-fprofile-instr-generate", "-fcoverage-mapping")
    [before] = shakedown("fuzz", "coverage", counted, "--dir", "c").report["files"]
    assert 0 < before["reached"] < before["lines"]

    count = len(corpus_of(tmp_path))
    assert shakedown("fuzz", "prune", "--dir", "c").status == 0
    assert 0 < len(corpus_of(tmp_path)) <= count - 40
    after = shakedown("fuzz", "coverage", counted, "--dir", "c", "--lcov", "lines.info")
    assert after.report["files"] == [before]
    assert "planted.c" in (tmp_path / "lines.info").read_text()


def test_disk_is_capped_by_pruning(shakedown, build_planted, seeds, tmp_path):
    inputs = seeds(*(bytes(100_000) + bytes([n]) for n in range(100, 160)))
    words = ["--dir", "c", "--time", 1, "--jobs", 1, "--max-disk-mb", 5, "--seeds", inputs]
    assert shakedown("fuzz", "run", build_planted("libfuzzer"), *words).status == 0
    assert sum(file.stat().st_size for file in corpus_of(tmp_path)) < 5 << 20


def test_a_full_disk_stops_the_campaign_and_keeps_its_finds(build_planted, seeds, tmp_path):
    isolate = ["unshare", "--mount", "--map-root-user"]
    if subprocess.run([*isolate, "true"], capture_output=True).returncode:
        pytest.skip("needs a mount namespace, for a small file system")
    script = """
        mkdir disk && mount -t tmpfs -o size=8m none disk
        "$@" --time 10m --json full.json &
        until ls disk/shards/1/finds/*/find.json 2>/dev/null; do sleep 0.05; done
        cat /dev/zero >disk/filler
        wait
        rm disk/filler
        "$@" --time 0.1 --json resumed.json
    """
    words = ["fuzz", "run", build_planted("libfuzzer"), "--dir", "disk", "--jobs", "1"]
    command = [*isolate, "sh", "-c", script, "sh", SHAKEDOWN, *words, "--seeds", seeds(b"!?")]
    subprocess.run(command, cwd=tmp_path, env={**os.environ, "PLANTED": "free"}, timeout=120)
    full, resumed = (json.loads((tmp_path / f"{n}.json").read_text()) for n in ("full", "resumed"))
    assert any("full" in why or "No space" in why for why in full["unseen"])
    assert len(full["findings"]) == len(resumed["findings"]) == 1
    assert "unseen" not in resumed


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["run", "--time", "1"], "needs a folder and a time"),
        (["run", "/bin/true", "--dir", "c", "--time", "1"], "neither libFuzzer nor AFL++"),
        (["run", "./missing", "--dir", "c", "--time", "1"], "not an executable file"),
        (["run", "--dir", "c", "--time", "1", "--shard", "0/2"], "is not I/N"),
        (["run", "--dir", "c", "--time", "1", "--seeds", "none"], "not a folder with files"),
        (["repro", "missing"], "cannot read missing"),
        (["merge", "--dir", "."], "holds no campaign"),
        (["merge", "--dir", "newer"], "format"),
    ],
)
def test_bad_usage_is_refused(shakedown, tmp_path, words, message):
    (tmp_path / "newer").mkdir()
    (tmp_path / "newer/campaign.json").write_text('{"format": 2, "shards": 1}')
    outcome = shakedown("fuzz", *words)
    assert outcome.status == 2 and message in outcome.stderr
    assert not (tmp_path / "c").exists()
