"""shakedown proxy between stock TVM clients, or bare sockets, and their peers."""

import json
import os
import re
import resource
import signal
import socket
import struct
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from sdtest import SHAKEDOWN, free_port

CLIENT = [sys.executable, Path(__file__).parent / "programs" / "tvm_client.py"]
LISTEN = ["proxy", "--listen", "127.0.0.1:0"]
INIT = struct.pack("<QiQ5si", 21, 2, 5, b"0.8.0", 0)
ALLOCATE = struct.pack("<QiiiQiiiBBHqQi", 56, 17, 2, 7, 0, 1, 0, 1, 2, 32, 1, 16, 0, 0)


class Proxy:
    """One that runs until it is stopped."""

    def __init__(self, background, folder, *words, wrapper=()):
        self.path = folder / "proxy.json"
        command = [*wrapper, SHAKEDOWN, *LISTEN, "--json", self.path, *words]
        self.process = background(*command, stderr=subprocess.PIPE, text=True)
        self.port = int(self.next_line().rsplit(":", 1)[1])

    def next_line(self):
        return self.process.stderr.readline()

    def connect(self):
        return socket.create_connection(("127.0.0.1", self.port), timeout=60)

    def stop(self):
        os.killpg(self.process.pid, signal.SIGINT)
        self.process.communicate(timeout=60)
        return self.process.returncode, json.loads(self.path.read_text())


@pytest.fixture
def proxy(background, tmp_path):
    return lambda *words: Proxy(background, tmp_path, *words)


def receive(connection, size):
    data = b""
    while len(data) < size and (more := connection.recv(size - len(data))):
        data += more
    return data


def greet(connection, key=b"client:"):
    connection.sendall(struct.pack("<ii", 0xFF271, len(key)) + key)


def ask(connection, packet):
    """The reply without its length, or nothing if the connection ends."""
    connection.sendall(packet)
    head = receive(connection, 8)
    return head and receive(connection, struct.unpack("<Q", head)[0])


def begin(connection):
    assert receive(connection, 15).endswith(b"server:")
    assert ask(connection, INIT)
    return connection


def session(proxy, key=b"client:"):
    connection = proxy.connect()
    greet(connection, key)
    return begin(connection)


def test_the_ledger_of_stock_clients_at_the_stock_server(shakedown, peers, tmp_path):
    words = [*LISTEN, "--server", peers.tvm("server").start().address]
    with ThreadPoolExecutor() as pool:
        leak = pool.submit(shakedown, *words, "--", *CLIENT, "leak")
        clean = shakedown(*words, "--record", "clean.trace", "--idle", "1h", "--", *CLIENT, "clean")
    assert (clean.status, clean.report["ledger"]) == (0, [])
    assert [entry["files"] for entry in clean.report["sessions"]] == [["kept.bin"]] * 2

    leaky = leak.result()
    assert leaky.kinds == ["unreleased-handle"]
    pid = int(leaky.stdout.split()[0])
    assert leaky.errors[0]["culprit"]["pid"] == pid
    assert leaky.errors[0]["resources"] == leaky.report["ledger"]
    fields = ["kind", "dtype", "shape", "bytes", "packet", "call", "pid"]
    assert [[entry[field] for field in fields] for entry in leaky.report["ledger"]] == [
        ["buffer", "float32", [64, 32], 8192, 2, "DevAllocDataWithScope", pid],
        ["buffer", "int8", [7], 7, 4, "DevAllocDataWithScope", pid],
    ]

    assert 'tvm.rpc.server.upload("kept.bin")' in (tmp_path / "clean.trace").read_text()
    assert shakedown("fuzz", "seeds", "clean.trace", "--into", "seeds").status == 0
    assert INIT in [path.read_bytes() for path in (tmp_path / "seeds" / "messages").iterdir()]
    assert INIT in next((tmp_path / "seeds" / "conversations").iterdir()).read_bytes()


def test_a_forgotten_tensor_that_keeps_the_device_is_named_at_once(background, peers, tmp_path):
    tracker = peers.mrt("tracker").start()
    peers.mrt("server", "--key", "dev", "--tracker", tracker.address).start()
    report = tmp_path / "report.json"
    words = [*LISTEN, "--tracker", tracker.address, "--idle", 0.3, "--json", report]
    pipes = {"stdin": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    process = background(SHAKEDOWN, *words, "--", *CLIENT, "hold", **pipes)
    assert any("sat idle" in line for line in process.stderr)
    process.communicate(timeout=60)
    assert process.returncode == 1
    [finding] = json.loads(report.read_text())["findings"]
    assert [entry["shape"] for entry in finding["resources"]] == [[16]]
    assert any("waited at the tracker" in line for line in finding["seen"])


def test_a_stock_client_retries_after_a_cut_and_minds_no_fragment(shakedown, peers):
    faults = ["--fault", "cut,op=upload,inside", "--fault", "fragment=7"]
    server = peers.mrt("server").start()
    outcome = shakedown(*LISTEN, "--server", server.address, *faults, "--", *CLIENT, "retry")
    assert (outcome.status, outcome.stdout) == (0, "succeeded at attempt 1\n")
    assert outcome.report["findings"] == [], "what a cut kept it from freeing is not its fault"
    assert re.search(r"cut inside: packet \d+, tvm.rpc.server.upload", outcome.report["notes"][0])


def test_idleness_counts_only_while_someone_waits(proxy, peers):
    running = proxy("--server", peers.mrt("server").start().address, "--idle", 0.1)
    with session(running):
        time.sleep(0.4)
    with session(running) as holder, running.connect() as waiter:
        assert ask(holder, ALLOCATE)
        greet(waiter)
        assert "1 remote resource (64 bytes) and sat idle" in running.next_line()
        holder.close()
        begin(waiter)
    status, report = running.stop()
    assert status == 1
    assert [finding["connections"] for finding in report["findings"]] == [1]


def test_a_timeout_that_frees_the_device_does_not_hide_the_holder(proxy, peers):
    running = proxy("--server", peers.mrt("server").start().address, "--idle", "1h")
    with session(running, b"client: -timeout=3") as holder:
        assert ask(holder, ALLOCATE)
        session(running).close()
        status, report = running.stop()
    assert status == 1
    assert "another client waited" in report["findings"][0]["summary"]


def test_one_cause_in_many_sessions_is_one_finding(proxy, peers):
    running = proxy("--server", peers.mrt("server").start().address, "--idle", "1h")
    for _ in range(3):
        with session(running) as client:
            assert ask(client, ALLOCATE)
            client.shutdown(socket.SHUT_WR)
            assert client.recv(1) == b""
    status, report = running.stop()
    assert (status, len(report["ledger"])) == (1, 3)
    assert [finding["connections"] for finding in report["findings"]] == [3]


def test_faults_strike_where_they_are_aimed(proxy, peers):
    faults = ["cut,packet=3,reply,inside", "stall,connection=2,packet=2", "delay=0.3,connection=3"]
    server = peers.mrt("server").start()
    running = proxy("--server", server.address, *(f"--fault={fault}" for fault in faults))
    with session(running) as client:
        whole = ask(client, ALLOCATE)
        assert 0 < len(ask(client, ALLOCATE)) < len(whole)
    with session(running) as client:
        client.settimeout(0.3)
        with pytest.raises(TimeoutError):
            ask(client, ALLOCATE)
    start = time.monotonic()
    session(running).close()
    assert time.monotonic() - start >= 0.6
    status, report = running.stop()
    assert (status, report["faults_injected"]) == (0, 4)


def test_a_seed_gives_the_same_faults_again(proxy, peers):
    server = peers.mrt("server").start()

    def strikes(seed):
        running = proxy("--server", server.address, "--fault", f"delay=1ms,seed={seed},rate=0.2")
        with session(running) as client:
            for _ in range(20):
                assert ask(client, ALLOCATE)
        return running.stop()[1]["notes"]

    assert strikes(1) == strikes(1) != strikes(2)


@pytest.mark.parametrize("role", ["--server", "--tracker"])
def test_bytes_that_it_does_not_understand_pass_untouched(proxy, role):
    opening = struct.pack("<ii", 0xFF271, 7) + b"client:" + struct.pack("<Qi", 9, 777) + b"fork!"
    with socket.create_server(("127.0.0.1", 0)) as listener, ThreadPoolExecutor() as pool:
        running = proxy(role, f"127.0.0.1:{listener.getsockname()[1]}")
        for first in b"hi", opening, struct.pack("<ii", 0x2F271, 3) + b"{{{":
            with running.connect() as client, listener.accept()[0] as peer:
                for data in first, bytes(range(256)) * 8000:
                    for sender, receiver in (client, peer), (peer, client):
                        pool.submit(sender.sendall, data)
                        assert receive(receiver, len(data)) == data
                client.shutdown(socket.SHUT_WR)
                assert peer.recv(1) == b""
        status, report = running.stop()
    assert (status, report["findings"]) == (3, [])
    assert any("no session was seen" in reason for reason in report["unseen"])


def test_what_it_could_not_see_is_never_clean(shakedown, peers, proxy):
    server = peers.mrt("server").start()
    words = [*LISTEN, "--server", server.address]
    assert "no client connected" in shakedown(*words, "--", "true").report["unseen"][0]
    assert shakedown(*words, "--", "false").status == 4
    assert shakedown(*words, "--timeout", 0.1, "--", "sleep", 600).status == 4

    running = proxy("--server", server.address, "--fault", "cut,op=uplod")
    with session(running) as client:
        ask(client, struct.pack("<Qi", 4, 777))
    status, report = running.stop()
    assert status == 3
    assert "could not read" in report["unseen"][0]
    assert "never struck" in report["unseen"][1]

    running = proxy("--server", f"127.0.0.1:{free_port()}")
    with pytest.raises(ConnectionResetError), running.connect() as client:
        client.recv(1)
    assert running.stop()[0] == 3


def test_bad_usage_names_the_remedy(shakedown, peers):
    server = ["--server", peers.mrt("server").start().address]
    for words, remedy in [
        (["proxy", *server], "--listen HOST:PORT"),
        (LISTEN, "--server HOST:PORT"),
        (["proxy", "--listen", server[1], *server], "the real server's address"),
        ([*LISTEN, *server, "--fault", "cut,pakcet=3"], "Did you mean packet"),
        ([*LISTEN, *server, "--record", "no/such/folder"], "cannot record"),
    ]:
        outcome = shakedown(*words)
        assert outcome.status == 2, words
        assert remedy in outcome.stderr


@pytest.mark.parametrize("role", ["server", "tracker"])
def test_silent_peers_do_not_keep_a_client_out(proxy, peers, crowd, role):
    real = peers.mrt(role).start()
    running = proxy(f"--{role}", real.address)
    resource.prlimit(running.process.pid, resource.RLIMIT_NOFILE, (40, 40))
    crowd(running.port, 200, [b"", b"\x71"])
    with running.connect() as client:
        if role == "server":
            greet(client)
            begin(client)
        else:
            client.sendall(struct.pack("<i", 0x2F271))
            assert len(receive(client, 4)) == 4
    status, report = running.stop()
    assert status == 0
    assert any("silent connections were closed" in note for note in report["notes"])
    assert [entry["pid"] for entry in report["sessions"]] == [os.getpid()] * (role == "server")


def test_other_sockets_add_nothing_to_a_sessions_cost(peers, crowd, tmp_path, background):
    """Counts system calls, which any walk over sockets or descriptors would add to."""
    server = peers.mrt("server").start()

    def calls_for_twenty_sessions():
        trace = tmp_path / "calls"
        running = Proxy(
            background, tmp_path, "--server", server.address, wrapper=["strace", "-o", trace]
        )
        for _ in range(21):
            session(running).close()
        sessions = running.stop()[1]["sessions"]
        assert [entry["pid"] for entry in sessions] == [os.getpid()] * 21
        # The first session has to search for this process.
        later = "".join(trace.read_text().split("accept4(")[2:])
        return len(re.findall(r"^(read|readlink|getdents64|recvfrom)\(", later, re.M))

    alone = calls_for_twenty_sessions()
    with socket.create_server(("127.0.0.1", 0), backlog=4096) as unrelated:
        crowd(unrelated.getsockname()[1], 2000, [b""])
        assert calls_for_twenty_sessions() < 1.5 * alone
