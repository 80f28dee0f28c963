"""shakedown probe --time: a search that goes on after a find, and reports each cause once."""

import json
import re
import shlex
import signal
import subprocess

import pytest
from sdtest import LIBEXEC, SHAKEDOWN, free_port, is_listening

ON_CPU = ("--device", "cpu")
DEATHS = ("die", "crash")


def with_start(server):
    return ["--server", server.address, "--start", server.command, *ON_CPU]


def with_defect(defect, switched_on=True):
    port = free_port()
    command = shlex.join([str(LIBEXEC / "mrt-workload-defects"), defect, "--serve", str(port)])
    switch = f"MRT_DEFECT={defect} " if switched_on else ""
    return ["--server", f"127.0.0.1:{port}", "--start", switch + command, *ON_CPU]


@pytest.fixture
def search_until(background, tmp_path):
    """Searches until the progress has matched `pattern` so many times, then presses Ctrl-C."""

    def search(pattern, *words, times=1):
        report = tmp_path / "report.json"
        words = [*words, "--seed", 1, "--time", "8m", "--json", report]
        probe = background(SHAKEDOWN, "probe", *words, stderr=subprocess.PIPE, cwd=tmp_path)
        lines = (line for line in probe.stderr if re.search(pattern, line.decode()))
        for _ in range(times):
            assert next(lines, None), f"the search ended before {pattern}"
        probe.send_signal(signal.SIGINT)
        print(probe.communicate(timeout=120)[1].decode())
        return json.loads(report.read_text())

    return search


def test_a_healthy_server_is_clean_when_the_time_is_used(shakedown, peers):
    outcome = shakedown("probe", *with_start(peers.mrt("server")), "--time", 1)
    assert (outcome.status, outcome.report["findings"]) == (0, [])
    [check] = outcome.report["checks"]
    assert check["name"] == "sequences"
    assert outcome.report["seconds"] >= 1
    assert outcome.report["sequences"]["count"] > 0


def test_the_gate_takes_a_time(shakedown, peers, tmp_path):
    server = peers.mrt("server")
    probe = {"server": server.address, "start": server.command, "device": "cpu", "time": "100ms"}
    gate = {"format": 1, "checks": [{"name": "night", "probe": probe}]}
    (tmp_path / "shakedown.yml").write_text(json.dumps(gate))
    outcome = shakedown("gate")
    assert outcome.status == 0
    assert outcome.report["checks"][0]["sequences"]["count"] > 0


def test_an_interrupt_gives_the_finds_so_far_and_they_repeat(search_until, shakedown, peers):
    server = peers.flawed("deaf")
    report = search_until("found", *with_start(server))
    assert not is_listening(server.port)
    assert "interrupted" in report["unseen"][0]
    [finding] = report["findings"]
    assert re.fullmatch(r"die-\w+ing:\d", finding["steps"])
    [again] = shakedown(*shlex.split(finding["repeat"])[1:]).errors
    assert again["fingerprint"] == finding["fingerprint"]


def test_without_start_it_ends_at_a_dead_server_and_says_so(shakedown, peers):
    words = ["--server", peers.flawed("stale").start().address, *ON_CPU, "--recovery", 1]
    outcome = shakedown("probe", *words, "--seed", 1, "--time", "1h")
    assert (outcome.status, outcome.kinds) == (1, ["no-recovery"])
    assert "free-stream" in outcome.errors[0]["steps"]
    assert "give --start" in outcome.report["unseen"][0]


@pytest.mark.nightly
def test_a_find_is_kept_when_the_server_cannot_be_restarted(shakedown, peers):
    server = peers.flawed("deaf")
    words = ["--server", server.address, "--start", f"mkdir once && {server.command}", *ON_CPU]
    outcome = shakedown("probe", *words, "--time", "1h")
    assert (outcome.status, outcome.kinds) == (1, ["no-recovery"])
    assert "could not be restarted" in outcome.report["unseen"][0]


@pytest.mark.nightly
def test_a_shallow_bug_does_not_hide_a_deeper_one(search_until, peers):
    report = search_until("found", *with_start(peers.flawed("deaf-and-stale")), times=2)
    deaf, stale = sorted(report["findings"], key=lambda finding: not finding["stacks"])
    assert re.fullmatch(r"die-\w+ing:\d", deaf["steps"])
    assert stale["steps"].split(",")[:2] == ["set-stream", "free-stream"]
    assert stale["steps"].count(",") == 2
    assert deaf["fingerprint"] != stale["fingerprint"]


@pytest.mark.nightly
def test_a_server_that_wears_out_is_not_blamed_on_its_last_steps(search_until, peers):
    [finding] = search_until("found", *with_start(peers.flawed("wears-out")))["findings"]
    assert (finding["level"], finding["triggers"]) == ("error", [])
    assert "the server wrote: no slot is left" in finding["seen"]
    assert "--seed 1 --time" in finding["repeat"]


@pytest.mark.nightly
def test_one_late_answer_is_a_warning(search_until, peers):
    words = [*with_start(peers.flawed("stalls-once")), "--recovery", 3]
    [finding] = search_until("found", *words)["findings"]
    assert (finding["level"], finding["certainty"]) == ("warning", "suspected")


@pytest.mark.nightly
@pytest.mark.parametrize(
    ("defect", "kind"),
    [("server-dead-after-crash", "no-recovery"), ("short-send-repeats-bytes", "wrong-result")],
)
def test_a_documented_defect_is_found_and_its_cure_is_clean(search_until, shakedown, defect, kind):
    report = search_until(r"([3-9]|\d\d) failed", *with_defect(defect), "--recovery", 2)
    [finding] = report["findings"]
    assert (finding["kind"], len(finding["triggers"]) >= 3) == (kind, True)
    cured = with_defect(defect, switched_on=False)
    steps = ",".join(finding["triggers"])
    assert shakedown("probe", *cured, "--steps", steps, "--time", 1).status == 0


@pytest.mark.nightly
def test_the_deaths_that_stop_the_stock_server_are_one_cause(search_until, peers):
    report = search_until(r"([3-9]|\d\d) failed", *with_start(peers.tvm("server")))
    [finding] = report["findings"]
    assert (finding["kind"], bool(finding["stacks"])) == ("no-recovery", True)
    assert len(finding["triggers"]) >= 3
    assert all(trigger.startswith(DEATHS) for trigger in finding["triggers"])
