"""pytest --shakedown, on the suites in suites/."""

import os
import shlex
import signal
import subprocess
import sys

import pytest
from sdtest import own_processes, wait_until

RESULTS = {
    "test_first": "passed",
    "test_skipped": "skipped",
    "test_wrong": "failure",
    "test_lost_wakeup": "failure",
    "test_waits_for_a_slow_thread": "passed",
    "test_native_deadlock": "failure",
    "test_last": "passed",
}
nightly = pytest.mark.nightly


@pytest.mark.parametrize(
    "options",
    [
        "--timeout=200",
        "-n1 --timeout=200 --timeout-method=thread -o faulthandler_timeout=200",
        pytest.param("-v", marks=nightly),
        pytest.param("-n2", marks=nightly),
        pytest.param("-n2 --dist=loadfile --max-worker-restart=0", marks=nightly),
    ],
)
def test_a_hang_fails_its_own_test_and_the_rest_run(run_pytest, options):
    session = run_pytest("--shakedown", "hangs.py", *options.split())
    assert (session.status, session.results) == (1, RESULTS)
    assert "3 failed, 3 passed, 1 skipped, 1 warning" in session.output.splitlines()[-1]
    assert session.output.count("test session starts") == 1
    assert "assert (1 + 1) == 3" in session.failures["test_wrong"]
    assert "hangs.py:23" in session.failures["test_lost_wakeup"]
    assert "hangs.py:36" in session.failures["test_native_deadlock"]
    found = {(f["phase"], f["kind"], f["certainty"]) for f in session.report["findings"]}
    assert found == {
        ("hangs.py::test_lost_wakeup", "no-waker", "proven"),
        ("hangs.py::test_native_deadlock", "lock-cycle", "proven"),
    }


def test_each_hang_is_put_down_to_the_right_test(run_pytest):
    session = run_pytest("--shakedown", "corners.py")
    assert session.results == {
        "test_teardown": "error",
        "test_polls": "failure",
        "test_is_known_to_be_slow": "skipped",
        "test_abandons_a_thread": "passed",
        "test_innocent": "passed",
        "test_waits_after_that": "failure",
    }
    assert session.failures["test_polls"].startswith("Timeout (>0.5s)")
    assert "Not finished after 0.5 s" in session.failures["test_polls"]
    assert "corners.py:21" in session.failures["test_polls"]
    assert "shakedown: Warning: lock-cycle" in session.output


def test_exitfirst_stops_at_a_hang_and_a_baseline_accepts_it(run_pytest, project):
    chosen = ["--shakedown", "hangs.py", "-x", "-k", "lost or last"]
    session = run_pytest(*chosen)
    assert (session.status, session.results) == (1, {"test_lost_wakeup": "failure"})
    fingerprint = session.report["findings"][0]["fingerprint"]
    (project / "shakedown-baseline.yml").write_text(
        f"format: 2\naccepted:\n  - fingerprint: '{fingerprint}'\n    reason: ticket 7\n"
    )
    session = run_pytest(*chosen, "-rx")
    assert (session.status, session.report["verdict"]) == (0, "clean")
    assert "1 passed" in session.output and "1 xfailed" in session.output
    assert "ticket 7" in session.output


@pytest.mark.parametrize("options", [[], pytest.param(["-n1"], marks=nightly)])
def test_a_hang_in_collection_ends_the_session(run_pytest, project, options):
    (project / "stuck.py").write_text("import threading\nthreading.Event().wait()\n")
    session = run_pytest("--shakedown", "stuck.py", *options)
    assert session.status != 0
    assert "stuck outside any test" in session.output and "stuck.py:2" in session.output


def test_a_script_may_call_pytest_main(run_pytest):
    script = "import pytest, shakedown, sys; print('returned', int(pytest.main(sys.argv[1:])))"
    launcher = (sys.executable, "-c", script)
    session = run_pytest("--shakedown", "hangs.py::test_last", launcher=launcher)
    assert session.results == {"test_last": "passed"}
    assert session.output.endswith("returned 0\n") and "warning" not in session.output


@pytest.mark.parametrize(
    ("option", "message"),
    [("--shakedown-stall=soon", "soon"), ("--shakedown-html=no/such.html", "no/such.html")],
)
def test_a_bad_option_is_refused_before_any_test(run_pytest, option, message):
    session = run_pytest(option, "hangs.py")
    assert (session.status, session.cases) == (pytest.ExitCode.USAGE_ERROR, [])
    assert message in session.output


@pytest.mark.parametrize("way", ["command line", "xdist", "PYTEST_ADDOPTS", "pytest.main"])
def test_a_report_outside_the_project_does_not_move_the_rootdir(
    run_pytest, project, monkeypatch, way
):
    (project / "pytest.ini").write_text("[pytest]\npython_files = settings.py\n")
    (project / "settings.py").write_text("def test_found(): pass\n")
    page = project.parent / "report.html"
    page.write_text("of an earlier run")
    arguments, launcher = ["--shakedown-html", str(page)], (sys.executable, "-m", "pytest")
    if way == "xdist":
        arguments.append("-n1")
    elif way == "PYTEST_ADDOPTS":
        monkeypatch.setenv(way, shlex.join(arguments))
        arguments = []
    elif way == "pytest.main":
        launcher = (sys.executable, "-c", "import pytest; pytest.main()")
    assert run_pytest(*arguments, launcher=launcher).results == {"test_found": "passed"}
    assert "</html>" in page.read_text()


def test_without_the_flag_nothing_is_loaded_or_watched(run_pytest, project):
    (project / "plain.py").write_text(
        "import sys, shakedown\n"
        "def test_alone():\n"
        "    assert not shakedown.is_watched()\n"
        "    assert not [name for name in sys.modules if name.startswith('shakedown.plugin.')]\n"
    )
    assert run_pytest("plain.py").results == {"test_alone": "passed"}


@pytest.mark.parametrize(("number", "status"), [(signal.SIGINT, 2), (signal.SIGKILL, -9)])
def test_a_signal_to_pytest_reaches_the_tests(background, project, number, status):
    (project / "slow.py").write_text(
        "import time\ndef test_slow():\n    open('begun', 'w').close()\n    time.sleep(200)\n"
    )
    command = [sys.executable, "-m", "pytest", "--shakedown", "slow.py"]
    process = background(*command, cwd=project, stdout=subprocess.DEVNULL)
    wait_until((project / "begun").exists, "the test to begin")
    os.kill(process.pid, number)
    assert process.wait(60) == status
    wait_until(lambda: not own_processes(), "the tests' process to end")


def test_a_process_that_dies_in_a_test_is_said_to(run_pytest, project):
    (project / "dies.py").write_text("import os\ndef test_dies(): os._exit(1)\n")
    session = run_pytest("--shakedown", "dies.py")
    assert session.status == 1 and "exited with status 1 in 'dies.py::test_dies'" in session.output
