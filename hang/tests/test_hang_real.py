"""The real thing: Apache TVM's own hangs and their cures, and this project's parallel build."""

import subprocess
import sys
from pathlib import Path

import pytest
from sdtest import ROOT, free_port, is_listening, wait_until

SCRIPTS = Path(__file__).parent / "tvm"
nightly = pytest.mark.nightly


@pytest.fixture
def tvm(shakedown):
    def run(script, *flags):
        if script == "unreleased_args.py":
            flags = (*flags, "--port", free_port(), free_port(), free_port())
        command = [sys.executable, SCRIPTS / script, *flags]
        return shakedown("hang", "--stall", "2", "--timeout", "170", "--", *command)

    return run


@pytest.mark.parametrize(
    "flags",
    [
        ["--executor", "--spare"],
        pytest.param([], marks=nightly),
        pytest.param(["--spare"], marks=nightly),
        pytest.param(["--executor"], marks=nightly),
    ],
    ids=" ".join,
)
def test_unreleased_args_names_the_idle_worker(tvm, flags):
    outcome = tvm("unreleased_args.py", *flags)
    [finding] = outcome.errors
    assert (finding["kind"], finding["certainty"]) == ("held-open", "likely")
    assert outcome.stdout == f"measured in {finding['culprit']['pid']}\n"


@nightly
def test_with_a_session_timeout_it_is_a_stall(tvm):
    outcome = tvm("unreleased_args.py", "--session-timeout", "4", "--jobs", "5", "--spare")
    [finding] = outcome.report["findings"]
    assert (outcome.status, finding["kind"], finding["stall"]["cause"]) == (0, "stall", "held-open")
    assert 2 <= finding["stall"]["count"] <= 4


def test_fork_thread_pool_names_the_lost_thread(tvm):
    [finding] = tvm("fork_thread_pool.py").errors
    assert finding["kind"] == "fork-lost-threads"
    assert finding["certainty"] != "suspected"
    [lost] = [stack for stack in finding["stacks"] if "lost in the fork" in stack["title"]]
    assert any(f"lost thread {lost['tid']}" in fact for fact in finding["seen"])


@pytest.mark.parametrize(
    "words",
    [
        ["fork_thread_pool.py"],
        pytest.param(["unreleased_args.py"], marks=nightly),
        pytest.param(["unreleased_args.py", "--executor", "--spare"], marks=nightly),
    ],
    ids=" ".join,
)
def test_the_cures_are_clean(tvm, words):
    outcome = tvm(*words, "--cured")
    assert (outcome.status, outcome.report["findings"]) == (0, [])


@nightly
def test_an_idle_server_is_clean(shakedown, background):
    port = free_port()
    address = ["--host", "127.0.0.1", "--port", port, "--port-end", port + 1]
    server = background(sys.executable, "-m", "tvm.exec.rpc_server", *address)
    wait_until(lambda: is_listening(port), "the server")
    outcome = shakedown("hang", "--stall", "2", "--timeout", "6", "--pid", server.pid)
    assert (outcome.status, outcome.report["findings"]) == (0, [])


@nightly
@pytest.mark.parametrize("generator", ["Ninja", "Unix Makefiles"])
def test_our_own_parallel_build_is_clean(shakedown, tmp_path, generator):
    options = ["-G", generator, "-DSHAKEDOWN_FUZZERS=OFF", "-DBUILD_TESTING=OFF"]
    subprocess.run(["cmake", "-S", ROOT, "-B", tmp_path / "b", *options], check=True)
    build = ["cmake", "--build", "b", "--parallel", "8", "--target", "shakedown"]
    outcome = shakedown("hang", "--stall", "2", "--", *build, timeout=800)
    assert (outcome.status, outcome.report["findings"]) == (0, [])
