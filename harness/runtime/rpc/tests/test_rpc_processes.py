"""mrt server and mrt tracker as processes: crashes, kills, limits, options and scale."""

import os
import resource
import signal
import socket
import struct
import subprocess
from pathlib import Path

import psutil
import pytest
import tvm
from rpc_peers import HOST, MODES, TrackerLink, build_kernels, receive, start_mrt
from sdtest import LIBEXEC, MRT, is_listening, wait_until
from tvm import rpc

GREETING = struct.pack("<ii", 0xFF271, 7) + b"client:"
INIT = struct.pack("<QiQ5si", 21, 2, 5, b"0.8.0", 0)


@pytest.fixture(scope="module")
def kernels(tmp_path_factory):
    return build_kernels(tmp_path_factory.mktemp("kernels"))


@pytest.fixture(params=MODES)
def server(request, background):
    return start_mrt(background, "server", *MODES[request.param])


def load(server, kernels, timeout=0):
    remote = rpc.connect(HOST, server.port, session_timeout=timeout)
    remote.upload(str(kernels))
    return remote.load_module(kernels.name)


def serves(server):
    return rpc.connect(HOST, server.port).get_function("rpc.test.addone")(1) == 2


def work_folders(sandbox):
    return list(sandbox.glob("mrt-work-*"))


def bare_session(server):
    connection = socket.create_connection((HOST, server.port), timeout=60)
    connection.sendall(GREETING + INIT)
    assert receive(connection, 15 + 16)[8:15] == b"server:"
    return connection


def blob(tag, data):
    return struct.pack("<iQ", tag, len(data)) + data


def request(connection, code, body, wait=True):
    """Returns the last eight bytes of the reply, which is where a handle is."""
    connection.sendall(struct.pack("<Qi", 4 + len(body), code) + body)
    return (
        receive(connection, struct.unpack("<Q", receive(connection, 8))[0])[-8:] if wait else None
    )


def call(connection, function, *values, wait=True):
    if isinstance(function, str):
        function = request(connection, 9, struct.pack("<i", 1) + blob(8, function.encode()))
    return request(
        connection, 3, function + struct.pack("<i", len(values)) + b"".join(values), wait
    )


def start_endless_kernel(server, kernels, started: Path):
    connection = bare_session(server)
    call(connection, "tvm.rpc.server.upload", blob(8, b"k.so"), blob(9, kernels.read_bytes()))
    module = struct.pack("<i", 73) + call(
        connection, "tvm.rpc.server.load_module", blob(8, b"k.so")
    )
    name, imports = blob(8, b"never_return"), struct.pack("<iq", 2, 1)
    kernel = call(connection, "tvm.rpc.server.ModuleGetFunction", module, name, imports)
    call(connection, kernel, blob(8, bytes(started)), wait=False)
    wait_until(started.exists, "the kernel to start")
    return connection


@pytest.mark.parametrize(("mode", "processes"), [("fork", 3), ("no-fork", 1)])
def test_sessions_share_a_process_only_without_fork(background, kernels, mode, processes):
    server = start_mrt(background, "server", *MODES[mode])
    assert len({load(server, kernels)["process_id"]() for _ in range(3)}) == processes


@pytest.mark.parametrize(
    ("kernel", "told"), [("crash", "SIGSEGV"), ("quit", "status 0"), ("fork_and_quit", "status 3")]
)
def test_a_dying_kernel_ends_only_its_session(server, kernels, sandbox, kernel, told):
    with pytest.raises(tvm.error.RPCError, match=told):
        load(server, kernels)[kernel]()
    assert serves(server)
    assert not work_folders(sandbox)


def test_the_timeout_ends_a_kernel_that_never_returns(server, kernels, sandbox, tmp_path):
    with pytest.raises(tvm.error.RPCSessionTimeoutError, match="Your 1.5s session has expired"):
        load(server, kernels, timeout=1.5)["never_return"](str(tmp_path / "started"))
    assert serves(server)
    assert not work_folders(sandbox)


def test_a_client_that_dies_during_a_kernel_is_noticed(server, kernels, sandbox, tmp_path):
    start_endless_kernel(server, kernels, tmp_path / "started").close()
    assert serves(server)
    assert not work_folders(sandbox)


@pytest.mark.parametrize("signal_number", [signal.SIGTERM, signal.SIGKILL])
def test_nothing_outlives_the_server(server, kernels, sandbox, tmp_path, signal_number):
    connection = start_endless_kernel(server, kernels, tmp_path / "started")
    assert work_folders(sandbox)
    server.process.send_signal(signal_number)
    assert server.process.wait(60) == (0 if signal_number == signal.SIGTERM else -signal.SIGKILL)
    receive(connection, 1 << 16)  # returns once every holder of the connection has gone
    wait_until(lambda: not work_folders(sandbox), "the work directory to go")
    assert not is_listening(server.port)


def test_a_new_server_removes_only_the_folders_of_dead_ones(background, kernels, sandbox, tmp_path):
    living, doomed = (start_mrt(background, "server") for _ in range(2))
    module = load(living, kernels)
    kept = work_folders(sandbox)
    connection = start_endless_kernel(doomed, kernels, tmp_path / "started")
    doomed.process.send_signal(signal.SIGSTOP)
    os.waitpid(doomed.process.pid, os.WUNTRACED)
    (session,) = psutil.Process(doomed.process.pid).children()
    session.kill()
    wait_until(lambda: session.status() == psutil.STATUS_ZOMBIE, "the session to die")
    doomed.process.kill()
    receive(connection, 1)
    assert len(work_folders(sandbox)) == 2
    start_mrt(background, "server")
    assert work_folders(sandbox) == kept
    assert module["process_id"]() > 0


def test_what_is_over_a_limit_is_refused_before_it_arrives(server):
    connection = bare_session(server)
    connection.sendall(struct.pack("<Qi", 1 << 40, 3))
    assert b"over the limit" in receive(connection, 1 << 16)
    with socket.create_connection((HOST, server.port), timeout=60) as long_key:
        long_key.sendall(struct.pack("<ii", 0xFF271, 1 << 30))
        assert receive(long_key, 1) == b""
    assert serves(server)


def test_a_large_copy_is_not_held_twice(background, kernels):
    server = start_mrt(background, "server", "--no-fork")
    subprocess.run([MRT, "ping", "--server", server.address, "--copy", "64"], check=True)
    status = Path(f"/proc/{load(server, kernels)['process_id']()}/status").read_text()
    assert 64 < int(status.split("VmHWM:")[1].split()[0]) / 1024 < 96


def test_load_library_makes_its_symbols_visible(background, tmp_path):
    sources = {
        "extra": "long answer(void) { return 42; }",
        "user": "long answer(void); int __tvm_ffi_main(void *s, void *a, int n, long *result) "
        "{ result[0] = 1; result[1] = answer(); return 0; }",
    }
    for name, source in sources.items():
        command = ["cc", "-shared", "-fPIC", "-xc", "-", "-o", tmp_path / f"{name}.so"]
        subprocess.run(command, input=source, text=True, check=True)
    server = start_mrt(background, "server", "--load-library", tmp_path / "extra.so")
    assert load(server, tmp_path / "user.so")() == 42


def test_a_taken_port_gives_way_to_the_next_below_port_end(background):
    first = start_mrt(background, "tracker")
    second = start_mrt(background, "tracker", "--port", first.port, "--port-end", 65536)
    assert second.port > first.port
    arguments = ["--port", str(first.port), "--port-end", str(first.port + 1)]
    done = subprocess.run([MRT, "server", *arguments], capture_output=True, text=True, timeout=60)
    assert done.returncode == 1 and "--port 0" in done.stderr


@pytest.mark.parametrize(
    ("arguments", "told"),
    [
        (["server", "--tracker", "127.0.0.1:1"], "--key"),
        (["server", "--tracker", "nowhere", "--key", "dev"], "HOST:PORT"),
        (["server", "--key", "two words"], "no spaces"),
        (["server", "--load-library", "absent.so"], "absent.so"),
        (["server", "--custom-addr", "a b"], "--custom-addr"),
        (["tracker", "--host", ""], "--host"),
        (["ping"], "--server"),
    ],
)
def test_bad_options_name_the_remedy(arguments, told):
    done = subprocess.run([MRT, *arguments], capture_output=True, text=True, timeout=60)
    assert done.returncode == 2 and told in done.stderr


def test_the_tracker_serves_a_thousand_servers_and_a_thousand_waiting_clients(background):
    count = 1000
    tracker = start_mrt(background, "tracker", "--silent")
    _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
    servers, clients = ([TrackerLink(tracker.port) for _ in range(count)] for _ in range(2))
    for port, link in enumerate(servers, 1):
        assert link.ask(5, {"key": "server:dev", "addr": [None, port]}) == 0
    for priority, link in enumerate(clients):
        link.send(4, "dev", "", -priority)
    wait_until(lambda: servers[0].queue("dev") == {"free": 0, "pending": count}, "the requests")
    assert len(servers[0].ask(6)[1]["server_info"]) == count
    for port, link in enumerate(servers, 1):
        assert link.ask(3, "dev", [port, f"dev:0.{port}"], None) == 0
    for port, link in enumerate(clients, 1):
        assert link.reply() == [0, [HOST, port, f"dev:0.{port}"]]
    for _ in range(50):  # each takes the descriptor that the last one had
        passer_by = TrackerLink(tracker.port)
        assert passer_by.ask(1) == 0
        passer_by.socket.close()
    for link in servers + clients:
        link.socket.close()


def test_bare_workloads_fail_only_with_their_defect(background):
    symptoms = {
        "server-dead-after-crash": "client 2: handshake",
        "tracker-lost-lease": "client B: waiting",
        "short-send-repeats-bytes": "came back as 0x",
    }
    output = {"stderr": subprocess.PIPE, "text": True}
    defective = LIBEXEC / "mrt-workload-defects"
    runs = {mode: background(defective, mode, "--defect", mode, **output) for mode in symptoms}
    for mode, symptom in symptoms.items():
        subprocess.run([LIBEXEC / "mrt-workload", mode], check=True, timeout=120)
        assert symptom in runs[mode].communicate(timeout=120)[1]
        assert runs[mode].returncode == 1


def limit_descriptors(peer, count):
    resource.prlimit(peer.process.pid, resource.RLIMIT_NOFILE, (count, count))


def ping(*words):
    return subprocess.run([MRT, "ping", *words, "--sessions", "2", "--timeout", "60"]).returncode


@pytest.mark.parametrize(("descriptors", "count"), [(4096, 1200), (24, 300)])
def test_silent_and_slow_peers_do_not_keep_a_client_from_the_server(
    background, crowd, descriptors, count
):
    server = start_mrt(background, "server", "--silent")  # it would wait 120 s for each greeting
    limit_descriptors(server, descriptors)
    crowd(server.port, count, [b"", GREETING[:-1]])
    assert ping("--server", server.address) == 0


def test_more_clients_than_descriptors_are_all_served(background, crowd):
    server = start_mrt(background, "server", "--silent")
    limit_descriptors(server, 24)
    for client in crowd(server.port, 60, [GREETING + INIT]):
        assert receive(client, 15).endswith(b"server:")
        assert len(receive(client, 8)) == 8
        client.close()


def test_silent_and_slow_peers_do_not_keep_a_client_from_the_tracker(background, crowd):
    tracker = start_mrt(background, "tracker", "--silent")
    limit_descriptors(tracker, 48)
    quiet_server = TrackerLink(tracker.port)
    assert quiet_server.ask(3, "dev", [1, "dev:0.1"], None) == 0
    magic = struct.pack("<i", 0x2F271)
    crowd(tracker.port, 300, [b"", magic[:2]])
    crowd(tracker.port, 50, [magic, magic + b"\x09"])
    assert TrackerLink(tracker.port).ask(4, "dev", "", 1) == [0, [HOST, 1, "dev:0.1"]]
