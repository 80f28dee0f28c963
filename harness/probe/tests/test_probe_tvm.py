"""shakedown probe against the stock TVM wheel."""

import pytest
from sdtest import functions

DEAD_AFTER = [
    "killed-upload",
    "kernel-crash",
    "unread-reply",
    "cut-inside-packets",
    "cut-at-replies",
    "unknown-code",
    "other-dialect",
    "empty-key",
]


def faults(outcome):
    checks = outcome.report["checks"]
    return {c["name"]: c["result"] for c in checks if c["result"] not in ("ok", "skipped")}


def probe(shakedown, names, *words):
    chosen = [word for name in names for word in ("--only", name)]
    return shakedown("probe", *words, *chosen, timeout=900)


def through_tracker(peers):
    tracker = peers.tvm("tracker")
    server = peers.tvm("server", "--key", "dev", "--tracker", tracker.address)
    commands = ["--start-tracker", tracker.command, "--start", server.command]
    return ["--tracker", tracker.address, "--key", "dev", *commands]


def test_the_stock_server_goes_deaf(shakedown, peers):
    server = peers.tvm("server")
    survived = ["measure", "kernel-error", "wrong-greeting", "stale-stream"]
    fatal = ["silent-client", "killed-upload", "kernel-crash"]
    outcome = probe(
        shakedown, survived + fatal, "--server", server.address, "--start", server.command
    )
    assert outcome.status == 1
    assert faults(outcome) == dict.fromkeys(fatal, "no-recovery")
    silent, upload, crash = outcome.errors
    assert "recvall" in functions(silent)
    assert upload["stacks"]
    assert any("error code -11" in line for line in crash["seen"])


@pytest.mark.nightly
def test_every_check_of_the_stock_server(shakedown, peers):
    server = peers.tvm("server")
    outcome = probe(shakedown, [], "--server", server.address, "--start", server.command)
    found = faults(outcome)
    # Two processes race to write to the socket, so the Exception may land after the reply.
    assert found.pop("timeout-in-reply", "wrong-result") == "wrong-result"
    assert found == {
        **dict.fromkeys([*DEAD_AFTER, "silent-client", "listener-killed"], "no-recovery"),
        **dict.fromkeys(["idle-client", "server-killed", "sigterm"], "warning"),
    }


@pytest.mark.nightly
def test_the_stock_tracker(shakedown, peers):
    survived = ["second-client", "unused-ticket", "tracker-cuts", "tracker-restart"]
    expected = {"port-check": "warning", "departed-waiters": "warning"}
    expected |= {"kernel-crash": "no-recovery", "tracker-outage": "no-recovery"}
    assert faults(probe(shakedown, [*survived, *expected], *through_tracker(peers))) == expected


@pytest.mark.nightly
def test_mrt_outlasts_the_outage_that_kills_the_stock_server(shakedown, peers):
    tracker = peers.mrt("tracker")
    server = peers.mrt("server", "--key", "dev", "--tracker", tracker.address)
    words = ["--tracker", tracker.address, "--key", "dev", "--start-tracker", tracker.command]
    assert probe(shakedown, ["tracker-outage"], *words, "--start", server.command).status == 0
