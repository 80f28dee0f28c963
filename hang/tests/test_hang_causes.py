"""What a finding says of its cause, and what it takes for a job to be proven stuck."""

import os
import subprocess
from pathlib import Path

import pytest
from hangtest import build, python, text_of
from sdtest import ROOT, SHAKEDOWN, wait_until


def diagnose(shakedown, command):
    [finding] = shakedown("hang", "--stall", "0.5", "--timeout", "3", "--", *command).errors
    return finding


@pytest.mark.parametrize(
    ("name", "is_seen", "words"),
    [
        ("half_written_result.py", True, "in the middle of a message"),
        ("pool_lock_dies.py", None, "died while holding it"),
        ("killed_driver.py", True, "outlived"),
        ("queue_after_fork.py", True, "lost in a fork"),
        ("poll_own_lock.c", True, "cache.lock"),
        ("poll_held_lock.c", True, "cache.lock"),
        ("stale_marker.c", None, "building was left behind"),
        ("unflushed_request.py", False, "whose turn"),
    ],
)
def test_the_cause_is_a_claim_of_its_own(shakedown, tmp_path, name, is_seen, words):
    """None: it is seen only if the process that died had lived across a look."""
    finding = diagnose(shakedown, build(name, tmp_path))
    assert words in finding["cause"]["summary"]
    assert is_seen in (None, finding["cause"]["seen"])
    assert bool(finding["advice"]) == finding["cause"]["seen"]


def test_without_a_cause_the_report_is_where_each_process_is(shakedown, tmp_path):
    finding = diagnose(shakedown, build("stuck_task.py", tmp_path))
    assert ("cause" in finding, finding["advice"]) == (False, "")
    assert finding["summary"].startswith("Stuck in lower (stuck_task.py:9)")
    assert any("is in result, called from <module>" in fact for fact in finding["seen"])


def test_like_processes_are_grouped_with_the_odd_one_first(shakedown, tmp_path):
    (tmp_path / "ranks.py").write_text(
        "import multiprocessing as mp\n"
        "def run(rank):\n"
        "    if rank == 2: second.acquire()\n"
        "    first.wait()\n"
        "first, second = mp.Barrier(5), mp.Semaphore(0)\n"
        "for rank in range(5): mp.get_context('fork').Process(target=run, args=(rank,)).start()\n"
    )
    finding = diagnose(shakedown, [python("")[0], "ranks.py"])
    rows = [fact for fact in finding["seen"] if "(ranks.py:" in fact and fact.startswith("pid")]
    assert [(row.split()[0], row[-3:]) for row in rows] == [("pid", ":3)"), ("pids", ":4)")]


def test_different_tasks_have_different_fingerprints(shakedown, tmp_path):
    (tmp_path / "tasks.py").write_text(
        "import concurrent.futures, sys, threading\n"
        "def lower(): threading.Event().wait()\n"
        "def link(): threading.Event().wait()\n"
        "concurrent.futures.ThreadPoolExecutor().submit(globals()[sys.argv[1]]).result()\n"
    )
    found = [diagnose(shakedown, [python("")[0], "tasks.py", task]) for task in ("lower", "link")]
    assert found[0]["fingerprint"] != found[1]["fingerprint"]


def test_a_job_that_leaks_and_then_spins_gets_both_findings(shakedown, tmp_path):
    outcome = shakedown("run", "--mark", "^trial", "--", *build("leak_then_spin.c", tmp_path))
    certainties = {finding["kind"]: finding["certainty"] for finding in outcome.errors}
    assert set(certainties) == {"heap-growth", "spin"}
    assert certainties["spin"] == "proven"


def test_a_process_that_exits_while_it_is_read_may_have_held_anything(shakedown, tmp_path):
    server = build("handler_exits_when_listed.c", tmp_path)
    outcome = shakedown("hang", "--stall", "0.5", "--timeout", "30", "--", *server)
    assert [(f["kind"], f["certainty"]) for f in outcome.errors] == [("held-open", "likely")]
    assert outcome.report["seconds"] < 30
    assert shakedown("hang", "--stall", "0.5", "--", *server, "closes").status == 0


def test_memory_that_an_outsider_holds_is_no_proof(background, tmp_path):
    program = build("memfd_peer.py", tmp_path)
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    daemon = background(*program, "daemon", cwd=tmp_path, **pipes)
    assert daemon.stdout.readline() == "listening\n"
    watch = background(SHAKEDOWN, "hang", "--stall", "0.3", "--", *program, "job", cwd=tmp_path)
    assert daemon.stdout.readline() == "holding\n"
    with pytest.raises(subprocess.TimeoutExpired):
        watch.wait(1.5)
    daemon.communicate("go\n")
    assert watch.wait(60) == 0


@pytest.fixture
def cgroup():
    mounts = [line.split() for line in Path("/proc/mounts").read_text().splitlines()]
    roots = [Path(mount[1]) for mount in mounts if mount[2] == "cgroup2"]
    if not roots or not os.access(roots[0], os.W_OK):
        pytest.skip("no cgroup can be made here")
    folder = roots[0] / f"shakedown-test-{os.getpid()}"
    folder.mkdir()
    yield folder
    (folder / "cgroup.freeze").write_text("0")
    wait_until(lambda: not (folder / "cgroup.procs").read_text(), "the cgroup to empty")
    folder.rmdir()


def test_a_frozen_worker_is_stopped_and_never_proven(shakedown, cgroup):
    job = python(f"""
import pathlib, subprocess
worker, group = subprocess.Popen("cat", stdin=-1, stdout=-1, bufsize=0), pathlib.Path("{cgroup}")
worker.stdin.write(b"x"); worker.stdout.read(1)
(group / "cgroup.procs").write_text(str(worker.pid)); (group / "cgroup.freeze").write_text("1")
while "frozen 1" not in (group / "cgroup.events").read_text(): pass
worker.stdin.write(b"x"); worker.stdout.read(1)
""")
    outcome = shakedown("hang", "--stall", "0.5", "--timeout", "3", "--", *job)
    [finding] = outcome.errors
    assert (finding["kind"], finding["certainty"]) == ("stopped-peer", "suspected")
    assert "frozen cgroup" in text_of(outcome)


@pytest.mark.parametrize(
    ("shape", "kind"),
    [
        (["pool", "1000"], "held-open"),
        pytest.param(["sockets", "5000"], "ipc-cycle", marks=pytest.mark.nightly),
    ],
    ids=["workers", "sockets"],
)
def test_a_wide_tree_gets_its_verdict(shakedown, tmp_path, shape, kind):
    source = ROOT / "ci" / "benchmarks" / "programs" / "crowd.c"
    subprocess.run(
        ["cc", "-pthread", "-D_GNU_SOURCE", source, "-o", tmp_path / "crowd"], check=True
    )
    outcome = shakedown("hang", "--timeout", "120", "--", "./crowd", *shape, "0")
    assert [(f["kind"], f["certainty"]) for f in outcome.errors] == [(kind, "proven")]
    assert outcome.report["seconds"] < 120
