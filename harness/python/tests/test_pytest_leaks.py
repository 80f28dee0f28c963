"""pytest --shakedown-leaks."""

import pytest

LEAKS = {
    "test_memory": ("heap-growth", 16),
    "test_small_objects": ("heap-growth", 20),
    "test_descriptors": ("fd-growth", 24),
    "test_thread": ("thread-growth", 28),
    "test_zombie": ("process-growth", 32),
    "test_file": ("file-growth", 36),
    "test_over_its_allowance": ("fd-growth", 41),
}


@pytest.mark.parametrize(
    "options", ["--timeout=200", pytest.param("-n1", marks=pytest.mark.nightly)]
)
def test_only_what_grows_with_every_run_fails(run_pytest, project, options):
    session = run_pytest("--shakedown-leaks", "leaks.py", "-Wignore::ResourceWarning", options)
    assert (session.status, len(session.results)) == (1, 17)
    assert session.failures.keys() == LEAKS.keys()
    for test, (kind, line) in LEAKS.items():
        headline = session.failures[test].splitlines()[0]
        assert headline.startswith(kind) and f"leaks.py:{line})" in headline
    found = [(finding["phase"], finding["kind"]) for finding in session.report["findings"]]
    assert found == [(f"leaks.py::{test}", kind) for test, (kind, _) in LEAKS.items()]
    # One warning is the JUnit writer's, which xdist's workers do not have.
    warned = "1 warning" if options == "-n1" else "2 warnings"
    assert f"7 failed, 10 passed, {warned} in" in session.output
    assert (project / "junit.xml").read_text().count("colour") == 1
    (unjudged,) = session.report["unseen"]
    assert "test_not_repeatable" in unjudged and unjudged in session.output


def test_a_thread_may_finish_its_sleep_but_not_sleep_again_and_again(run_pytest, project):
    (project / "it.py").write_text(
        "import threading, time\n"
        "def poll():\n"
        "    while True: time.sleep(1)\n"
        "def test_sleep(): threading.Thread(target=time.sleep, args=[5], daemon=True).start()\n"
        "def test_timer(): threading.Timer(5, int).start()\n"
        "def test_poller(): threading.Thread(target=poll, daemon=True).start()\n"
    )
    session = run_pytest("--shakedown-leaks", "it.py")
    assert (len(session.results), list(session.failures)) == (3, ["test_poller"])
    assert session.failures["test_poller"].startswith("thread-growth")


def test_a_baseline_accepts_a_leak_up_to_its_rate(run_pytest, project):
    source = "import os\ndef test_it():\n    for _ in range({}):\n        os.pipe()\n"
    (project / "it.py").write_text(source.format(1))
    (finding,) = run_pytest("--shakedown-leaks", "it.py").report["findings"]
    (project / "shakedown-baseline.yml").write_text(
        f"format: 2\naccepted:\n  - fingerprint: '{finding['fingerprint']}'\n"
        "    reason: ticket 7\n    growth: {per_trial: 2, unit: descriptors}\n"
    )
    session = run_pytest("--shakedown-leaks", "it.py")
    assert session.status == 0 and "Accepted: it.py::test_it: fd-growth" in session.output
    (project / "it.py").write_text(source.format(10))
    assert run_pytest("--shakedown-leaks", "it.py").results == {"test_it": "failure"}


def test_hangs_broken_fixtures_and_bad_markers_are_still_reported(run_pytest, project):
    (project / "mixed.py").write_text(
        "import os, pytest, threading\n"
        "def test_leaks(): os.pipe()\n"
        "def test_hangs(): threading.Event().wait()\n"
        "@pytest.mark.shakedown(allow='sockets=1')\n"
        "def test_marker(): pass\n"
        "@pytest.fixture(scope='module')\n"
        "def broken():\n    yield\n    raise OSError('cannot stop')\n"
        "def test_last(broken): pass\n"
    )
    session = run_pytest("--shakedown-leaks", "mixed.py")
    assert {finding["kind"] for finding in session.report["findings"]} == {"fd-growth", "no-waker"}
    assert "bad shakedown marker" in session.failures["test_marker"]
    assert "cannot stop" in session.failures["test_last"]
    assert "3 failed, 1 passed, 1 error" in session.output


def test_a_small_leak_is_a_warning(run_pytest, project):
    (project / "small.py").write_text(
        "kept = []\n"
        "def test_keeps(): kept.append(bytes(3000 if kept else 50000))\n"
        "def test_replaces(): kept[:] = [bytes(len(kept) + 30000)]\n"
    )
    session = run_pytest("--shakedown-leaks", "small.py")
    (finding,) = session.report["findings"]
    assert (session.status, finding["level"]) == (0, "warning")
    assert "Warning: small.py::test_keeps: heap-growth" in session.output


def test_a_rerun_may_be_slower_than_the_limit(run_pytest, project):
    (project / "slow.py").write_text(
        "import time\n"
        "kept = []\n"
        "def test_it():\n"
        "    time.sleep(3.2 * len(kept))\n"
        "    kept[:] = [bytes(100_000)]\n"
    )
    assert run_pytest("--shakedown-leaks", "--timeout=3", "slow.py").status == 0
