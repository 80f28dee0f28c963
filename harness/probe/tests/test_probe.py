"""shakedown probe against mrt, and against servers with one known flaw each."""

import contextlib
import ctypes
import json
import re
import shlex
import signal
import socket
import struct
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from sdtest import LIBEXEC, ROOT, SHAKEDOWN, free_port, is_listening, wait_until

# The stream checks would otherwise start PoCL.
ON_CPU = ("--device", "cpu")


def results(outcome):
    return {check["name"]: check["result"] for check in outcome.report["checks"]}


def only(*names):
    return [word for name in names for word in ("--only", name)]


def with_start(server):
    return ["--server", server.address, "--start", server.command]


@contextlib.contextmanager
def answering(answer):
    """A listener that gives each connection to `answer`. Yields its port and what it accepted."""
    accepted = []

    def serve():
        with contextlib.suppress(OSError):
            while True:
                accepted.append(listener.accept()[0])
                answer(accepted[-1])

    with socket.create_server(("127.0.0.1", 0)) as listener:
        thread = threading.Thread(target=serve)
        thread.start()
        try:
            yield listener.getsockname()[1], accepted
        finally:
            listener.shutdown(socket.SHUT_RDWR)
            thread.join()
            for connection in accepted:
                connection.close()


def hold_session(port):
    holder = socket.create_connection(("127.0.0.1", port))
    holder.sendall(struct.pack("<ii", 0xFF271, 7) + b"client:")
    holder.sendall(struct.pack("<QiQ5si", 21, 2, 5, b"0.8.0", 0))
    assert holder.recv(4)
    return holder


def test_mrt_passes_every_check_in_either_serving_mode(shakedown, peers):
    tracker = peers.mrt("tracker")
    registered = peers.mrt("server", "--no-fork", "--key", "dev", "--tracker", tracker.address)
    through_tracker = ["--tracker", tracker.address, "--key", "dev", "--seed", 1]
    through_tracker += ["--start-tracker", tracker.command, "--start", registered.command]
    runs = [with_start(peers.mrt("server")), through_tracker]
    with ThreadPoolExecutor() as pool:
        forked, shared = pool.map(lambda words: shakedown("probe", *words), runs)
    for outcome in forked, shared:
        assert outcome.status == 0
        assert [finding["check"] for finding in outcome.report["findings"]] == ["idle-client"]
        assert results(outcome)["soak"] == "ok"
        assert outcome.report["series"]
    not_ok = {name: result for name, result in results(shared).items() if result != "ok"}
    assert not_ok == {"idle-client": "warning", "tracker-outage": "skipped"}
    table = next(table for table in shared.report["tables"] if table["title"] == "Checks")
    assert [row[0] for row in table["rows"]] == list(results(shared))


def test_a_server_that_evicts_idle_clients_gets_no_warning(shakedown, peers):
    server = peers.mrt("server", "--idle-timeout", "1").start()
    words = [*only("idle-client"), "--recovery", 30, *ON_CPU]
    outcome = shakedown("probe", "--server", server.address, *words)
    assert (outcome.status, outcome.report["findings"]) == (0, [])


def test_a_deaf_server_is_diagnosed_and_restarted(shakedown, peers):
    server = peers.flawed("deaf")
    outcome = shakedown("probe", *with_start(server), *only("killed-upload", "empty-key"), *ON_CPU)
    assert results(outcome) == {"killed-upload": "no-recovery", "empty-key": "ok"}
    [finding] = outcome.errors
    assert finding["recovery"]["waited_s"] > 0
    assert "the loop that accepts" in finding["inferred"][0]
    assert finding["stacks"]
    assert finding["culprit"]["pid"] in {stack["pid"] for stack in finding["stacks"]}

    again = shakedown(*shlex.split(finding["repeat"])[1:])
    assert results(again) == {"killed-upload": "no-recovery"}
    assert again.errors[0]["fingerprint"] == finding["fingerprint"]


def test_a_server_that_a_timer_will_wake_is_given_its_time(shakedown, peers):
    words = [*with_start(peers.flawed("dazed")), *only("killed-upload"), "--recovery", 30, *ON_CPU]
    outcome = shakedown("probe", *words)
    assert outcome.status == 0
    assert outcome.report["checks"][0]["recovery_s"] > 1


@pytest.mark.parametrize(
    ("flaw", "check", "result"),
    [
        ("patient", "silent-client", "no-recovery"),
        ("impatient", "silent-client", "ok"),
        ("ignores-sigterm", "sigterm", "warning"),
        ("stops-late", "sigterm", "ok"),
    ],
)
def test_a_limit_is_waited_out_only_while_the_server_may_act(shakedown, peers, flaw, check, result):
    words = [*with_start(peers.flawed(flaw)), *only(check), "--recovery", "1h", *ON_CPU]
    assert results(shakedown("probe", *words)) == {check: result}


def test_a_server_that_refuses_everyone_after_a_fault_is_not_bad_usage(shakedown, peers):
    server = peers.flawed("refuses").start()
    words = ["--server", server.address, *only("killed-upload"), "--recovery", 2, *ON_CPU]
    outcome = shakedown("probe", *words)
    assert (outcome.status, outcome.kinds) == (1, ["no-recovery"])
    assert "dead after killed-upload" in outcome.report["notes"][0]


def test_a_server_that_cannot_start_under_the_census_is_not_blamed(shakedown, peers):
    server = peers.mrt("server")
    start = f"case $LD_PRELOAD in *shakedown*) exit 1;; esac; {server.command}"
    words = ["--server", server.address, "--start", start, *only("soak"), *ON_CPU]
    outcome = shakedown("probe", *words)
    assert (outcome.status, outcome.report["findings"]) == (3, [])
    assert "no leak census" in outcome.report["unseen"][0]


def test_without_start_it_stops_at_the_first_dead_server(shakedown, peers):
    server = peers.flawed("stale").start()
    words = ["--server", server.address, *only("stale-stream", "empty-key"), "--recovery", 2]
    outcome = shakedown("probe", *words, *ON_CPU)
    assert outcome.status == 1
    assert results(outcome) == {"stale-stream": "no-recovery", "empty-key": "not run"}
    assert "dead after stale-stream" in outcome.report["notes"][0]


def test_repeated_bytes_are_traced_to_where_they_belong(shakedown, peers):
    server = peers.flawed("repeats").start()
    outcome = shakedown("probe", "--server", server.address, *only("slow-reader"), *ON_CPU)
    assert outcome.kinds == ["wrong-result"]
    assert re.search(r"from offset 100\d: .* belong at offset \d$", outcome.errors[0]["difference"])
    assert not outcome.report.get("notes"), "it still serves, so it is not called dead"


def test_a_fault_is_not_blamed_for_what_an_ordinary_session_does(shakedown, peers):
    server = peers.flawed("flips").start()
    outcome = shakedown("probe", "--server", server.address, *only("killed-upload"), *ON_CPU)
    assert results(outcome) == {"measure": "wrong-result", "killed-upload": "not run"}
    assert outcome.errors[0]["difference"].startswith("1 of 4096 bytes differ, from offset 4095")


def test_a_broken_frame_is_a_protocol_error(shakedown, peers):
    server = peers.flawed("garbles").start()
    outcome = shakedown("probe", "--server", server.address, *only("slow-reader"), *ON_CPU)
    assert outcome.kinds == ["protocol-error"]
    assert "unknown code 77" in outcome.errors[0]["seen"][0]


def test_the_soak_runs_under_the_leak_census(shakedown, peers):
    outcome = shakedown("probe", *with_start(peers.flawed("leaks")), *only("soak"), *ON_CPU)
    assert outcome.kinds == ["fd-growth"]
    assert outcome.errors[0]["growth"]["per_trial"] == pytest.approx(0.4, abs=0.05)
    assert outcome.errors[0]["repeat"].endswith("--only soak")


def test_a_failing_sequence_is_shrunk_to_its_cause(shakedown, peers):
    words = [*with_start(peers.flawed("stale")), *only("sequences"), "--seed", 1, *ON_CPU]
    [finding] = shakedown("probe", *words).errors
    assert finding["steps"] == "set-stream,free-stream"
    assert shakedown(*shlex.split(finding["repeat"])[1:]).kinds == [finding["kind"]]


def test_the_legacy_dialect_is_detected_and_spoken(shakedown, peers):
    server = peers.flawed("legacy").start()
    checks = only("measure", "stale-stream", "cut-between-packets", "other-dialect")
    outcome = shakedown("probe", "--server", server.address, *checks, "--no-kernel", *ON_CPU)
    assert outcome.status == 0
    assert "legacy dialect" in outcome.report["summary"]


def test_the_kernel_has_an_entry_for_legacy_servers():
    def tensor(array):
        shape = (ctypes.c_int64 * 1)(len(array))
        fields = struct.pack("<Q16xQ16x", ctypes.addressof(array), ctypes.addressof(shape))
        return ctypes.create_string_buffer(fields), shape

    given, result = (ctypes.c_uint32 * 2)(4, 9), (ctypes.c_uint32 * 2)()
    tensors = [tensor(given), tensor(result)]
    values = (ctypes.c_int64 * 3)(*(ctypes.addressof(fields) for fields, _ in tensors), 0)
    entry = ctypes.CDLL(str(LIBEXEC / "probe_kernel.so")).probe_legacy
    assert entry(values, None, 3, None, None, None) == 0
    assert list(result) == [5, 10]


def test_a_kernel_that_does_not_load_is_never_clean(shakedown, peers, tmp_path):
    (tmp_path / "other.so").write_text("built for another architecture")
    words = ["--server", peers.mrt("server").start().address, "--kernel", "other.so", *ON_CPU]
    outcome = shakedown("probe", *words, *only("measure", "kernel-crash"))
    assert outcome.status == 3
    assert results(outcome) == {"measure": "ok", "kernel-crash": "skipped"}
    assert "--no-kernel" in outcome.report["unseen"][0]


def test_waiting_for_a_turn_is_not_a_fault(shakedown, peers):
    server = peers.mrt("server").start()
    words = ["probe", "--server", server.address, *only("measure"), "--recovery", 2, *ON_CPU]
    with ThreadPoolExecutor() as pool:
        with hold_session(server.port):
            patient = pool.submit(shakedown, *words)
            hasty = shakedown(*words, "--wait", 3)
            assert not patient.done()
        assert patient.result().status == 0
    assert (hasty.status, hasty.report["findings"]) == (3, [])
    assert "busy with other clients" in hasty.report["unseen"][0]


def test_other_servers_of_a_farm_do_not_hide_a_dead_one(shakedown, peers):
    tracker = peers.mrt("tracker").start()
    for _ in range(2):
        peers.mrt("server", "--key", "dev", "--tracker", tracker.address, "--lease", "1h").start()
    words = ["probe", "--tracker", tracker.address, "--key", "dev", *ON_CPU]
    assert shakedown(*words, *only("killed-upload")).status == 0
    outcome = shakedown(*words, *only("unused-ticket"), "--recovery", 1)
    assert outcome.kinds == ["no-recovery"]
    assert "offers only other servers" in outcome.errors[0]["seen"][1]


def test_an_interrupt_ends_the_server_and_is_not_a_finding(background, peers, tmp_path):
    server = peers.mrt("server")
    report = tmp_path / "report.json"
    words = [*with_start(server), *only("idle-client"), "--recovery", "10m", "--json", report]
    probe = background(SHAKEDOWN, "probe", *words)
    wait_until(lambda: is_listening(server.port), "the server")
    probe.send_signal(signal.SIGINT)
    assert probe.wait(60) == 3
    assert json.loads(report.read_text())["findings"] == []
    assert not is_listening(server.port)


def test_a_peer_that_is_not_there_or_not_tvm_is_inconclusive(shakedown, peers):
    def unseen(*words):
        outcome = shakedown("probe", *words)
        assert (outcome.status, outcome.report["findings"]) == (3, [])
        return outcome.report["unseen"][0]

    nowhere = f"127.0.0.1:{free_port()}"
    assert "nothing is listening" in unseen("--server", nowhere)
    assert "nothing is listening" in unseen("--tracker", nowhere, "--key", "dev")
    assert "no such board" in unseen(
        "--server", nowhere, "--start", "echo no such board >&2; exit 7"
    )
    tracker, server = peers.mrt("tracker").start(), peers.mrt("server").start()
    assert "a tracker takes --tracker" in unseen("--server", tracker.address)
    assert "a server takes --server" in unseen("--tracker", server.address, "--key", "dev")
    no_server = ["--tracker", tracker.address, "--key", "dev", "--recovery", 0.2]
    assert "no server with the key 'dev'" in unseen(*no_server)
    with answering(lambda client: client.sendall(b"HTTP/1.1 400 Bad Request\r\n\r\n")) as (port, _):
        assert "does not answer as a TVM RPC server" in unseen("--server", f"127.0.0.1:{port}")
    with answering(lambda client: None) as (port, _):
        assert "another protocol" in unseen("--server", f"127.0.0.1:{port}", "--recovery", 0.2)


# 0.0.0.0 is not a loopback address, yet a connection to it would reach the test's own listener.
def test_an_address_off_loopback_is_refused_before_any_connection(shakedown, tmp_path):
    with answering(lambda client: client.close()) as (port, accepted):
        for words in ["--server"], ["--key", "dev", "--tracker"]:
            outcome = shakedown("probe", *words, f"0.0.0.0:{port}", "--start", "touch started")
            assert outcome.status == 2
            assert "--allow-remote" in outcome.stderr
        assert not accepted
    assert not (tmp_path / "started").exists()


def test_a_ticket_that_leads_off_loopback_is_refused_too(shakedown):
    def play_tracker(client):
        client.sendall(client.recv(4))
        is_summary = client.recv(1024).endswith(b"[6]")
        summary = {"queue_info": {"dev": {"free": 1, "pending": 0}}, "server_info": []}
        reply = json.dumps([0, summary if is_summary else ["0.0.0.0", port, "dev:1"]]).encode()
        client.sendall(struct.pack("<i", len(reply)) + reply)

    with answering(socket.socket.close) as (port, accepted), answering(play_tracker) as tracker:
        outcome = shakedown("probe", "--tracker", f"127.0.0.1:{tracker[0]}", "--key", "dev")
        assert not accepted
    assert outcome.status == 2
    assert "--allow-remote" in outcome.stderr


def test_bad_usage_names_the_remedy(shakedown, peers):
    server = peers.mrt("server", "--key", "dev").start()
    keyed = ["--server", server.address, "--key", "dev"]
    for words, remedy in [
        ([], "--server HOST:PORT"),
        (["--tracker", server.address], "--key"),
        (["--server", server.address], "Give its key with --key"),
        ([*keyed, "--only", "kernel-crsh"], "Did you mean kernel-crash"),
        ([*keyed, "--only", "sigterm"], "needs --start"),
        ([*keyed, "--steps", "write:9"], "a slot from 0 to 2"),
        ([*keyed, "--device", "cuda:7"], "has no device cuda:7"),
        ([*keyed, "--start", server.command], "listens on"),
    ]:
        outcome = shakedown("probe", *words)
        assert outcome.status == 2, words
        assert remedy in outcome.stderr


def test_the_manual_lists_the_checks(shakedown):
    outcome = shakedown("probe", "--list")
    checks = outcome.report["checks"]
    assert {check["row"] for check in checks} == {"", *(f"F{row}" for row in range(1, 24))}
    manual = (ROOT / "docs" / "probe.md").read_text()
    for check in checks:
        assert check["name"] in outcome.stdout
        assert f"| `{check['name']}` | {check['fault']} |" in manual
