"""How long the whole probe takes on mrt and on TVM, and what the proxy adds to a call."""

from __future__ import annotations

import json
import shlex
import socket
import statistics
import struct
import sys
import time

from common import MRT, SHAKEDOWN, listening, print_section, run

LOOPBACK = "127.0.0.1"
GREETING = struct.pack("<ii", 0xFF271, 7) + b"client:"
INIT = struct.pack("<QiQ5si", 21, 2, 5, b"0.8.0", 0)
SYNC = struct.pack("<QiiiiiiQ", 32, 15, 2, 6, 1, 0, 4, 0)
CALLS = 5000


def probe_row(name: str, program: list[str], status: int) -> list[object]:
    with socket.create_server((LOOPBACK, 0)) as unused:
        port = unused.getsockname()[1]
    start = [*program, "--host", LOOPBACK, "--port", str(port), "--port-end", str(port + 1)]
    words = ["--server", f"{LOOPBACK}:{port}", "--start", f"{shlex.join(start)} >&2", "--json", "-"]
    report = json.loads(run(SHAKEDOWN, "probe", *words, expected=[status]))
    checks = report["checks"]
    made = sum(check["verdict"] != "skipped" for check in checks)
    failed = sum(check["verdict"] == "findings" for check in checks)
    in_checks = sum(check["seconds"] for check in checks)
    return [name, made, failed, f"{report['seconds']:.0f} s", f"{in_checks:.0f} s"]


def call_microseconds(port: int) -> float:
    with socket.create_connection((LOOPBACK, port)) as connection:
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        times = []
        for message in [GREETING, INIT, *[SYNC] * CALLS]:
            start = time.perf_counter()
            connection.sendall(message)
            assert connection.recv(100)
            times.append(time.perf_counter() - start)
    return statistics.median(times) * 1e6


def main() -> None:
    servers = {
        "`mrt server`": ([str(MRT), "server"], 0),
        "`mrt server --no-fork`": ([str(MRT), "server", "--no-fork"], 0),
        "TVM's server": ([sys.executable, "-m", "tvm.exec.rpc_server"], 1),
    }
    print_section(
        "The whole probe",
        "`shakedown probe --server ... --start ...` with default options. The time outside the "
        "checks is spent restarting the server.",
        ["Server", "Checks made", "Failed", "Time", "In checks"],
        (probe_row(name, *server) for name, server in servers.items()),
    )
    with listening(MRT, "server", "--host", LOOPBACK, "--port", 0, "--silent") as server:
        direct = call_microseconds(server)
        places = ["--listen", f"{LOOPBACK}:0", "--server", f"{LOOPBACK}:{server}"]
        with listening(SHAKEDOWN, "proxy", *places) as proxy:
            proxied = call_microseconds(proxy)
    print_section(
        "The proxy",
        f"The median of {CALLS} empty requests to `mrt server`. The proxy doubles the hops.",
        ["Direct", "Through the proxy", "Ratio"],
        [[f"{direct:.1f} µs", f"{proxied:.1f} µs", f"{proxied / direct:.1f}"]],
    )


if __name__ == "__main__":
    main()
