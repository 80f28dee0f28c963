"""mrt's RPC beside bare sockets and TVM's, and its tracker with a large farm."""

from __future__ import annotations

import contextlib
import json
import os
import resource
import socket
import statistics
import struct
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from common import MRT, daemon, print_section, run

HOST = "127.0.0.1"
CALLS, COPY_MIB, SESSIONS, ROUNDS, FARM = 5000, 64, 20, 9, 1000
COPIES = 3  # as in `mrt ping` and bare_tcp.c
Times = dict[str, float]  # milliseconds, by the labels of `mrt ping`


@contextlib.contextmanager
def on_port(program: list[str], *options: str) -> Iterator[tuple[int, int]]:
    """Runs a server or a tracker, and gives its port and pid once it listens."""
    with socket.create_server((HOST, 0)) as spare:
        port = spare.getsockname()[1]
    ports = ["--host", HOST, "--port", str(port), "--port-end", str(port + 1), "--silent"]
    with daemon(*program, *ports, *options) as process:
        while f":{port:04X} 00000000:0000 0A" not in Path("/proc/net/tcp").read_text():
            assert process.poll() is None, f"{program} did not start"
            time.sleep(0.02)
        yield port, process.pid


@contextlib.contextmanager
def tracked_server(program: Callable[[str], list[str]]) -> Iterator[int]:
    """Gives the port of a tracker that has one server."""
    with on_port(program("tracker")) as (port, _):  # noqa: SIM117
        with on_port(program("server"), "--key", "dev", "--tracker", f"{HOST}:{port}"):
            yield port


def mrt(command: str) -> list[str]:
    return [str(MRT), command]


def stock(command: str) -> list[str]:
    return [sys.executable, "-m", f"tvm.exec.rpc_{command}"]


def printed_times(*command: object) -> Times:
    lines = run(*command).splitlines()
    return {line.split()[0]: float(line.split()[1]) for line in lines}


def median_ms(action: Callable[[], object], count: int) -> float:
    times = []
    for _ in range(count):
        start = time.perf_counter()
        action()
        times.append(time.perf_counter() - start)
    return statistics.median(times) * 1e3


def time_stock_client(port: int) -> Times:
    import numpy
    import tvm.rpc

    def connect() -> Any:
        return tvm.rpc.connect_tracker(HOST, port).request("dev")

    times = {"session": median_ms(connect, SESSIONS)}
    remote = connect()
    times["call"] = median_ms(remote.get_function("cache_flush_cpu_non_first_arg"), CALLS)
    block = numpy.ones(COPY_MIB << 20, "uint8")
    tensor = tvm.runtime.empty(block.shape, "uint8", remote.cpu(0))
    times["copy-there"] = median_ms(lambda: tensor.copyfrom(block), COPIES)
    times["copy-back"] = median_ms(tensor.numpy, COPIES)
    assert numpy.array_equal(tensor.numpy(), block)
    return times


def measure_all(bare_tcp: Path) -> tuple[Times, Times, Times]:
    """The medians of bare sockets, mrt and TVM. The first two take turns."""
    with tracked_server(mrt) as port:
        ping = [MRT, "ping", "--tracker", f"{HOST}:{port}", "--key", "dev"]
        sizes = ["--calls", CALLS, "--copy", COPY_MIB, "--sessions", SESSIONS]
        rounds = [
            (printed_times(bare_tcp, CALLS, COPY_MIB), printed_times(*ping, *sizes))
            for _ in range(ROUNDS)
        ]
    bare, ours = (
        {label: statistics.median(each[label] for each in side) for label in side[0]}
        for side in zip(*rounds, strict=True)
    )
    with tracked_server(stock) as port:
        return bare, ours, time_stock_client(port)


def compare(place: str, bare: Times, ours: Times, theirs: Times) -> list[list[str]]:
    names = {
        "call": "Empty call",
        "copy-there": f"{COPY_MIB} MiB to the server",
        "copy-back": f"{COPY_MIB} MiB back",
    }
    rows = [
        [name, place, f"{bare[label]:.3g} ms"]
        + [f"{side[label]:.4g} ms ({side[label] / bare[label]:.2f}x)" for side in (ours, theirs)]
        for label, name in names.items()
    ]
    faster = theirs["session"] / ours["session"]
    session = [f"{ours['session']:.3g} ms ({faster:.0f}x faster)", f"{theirs['session']:.3g} ms"]
    return [*rows, ["Session through the tracker", place, "", *session]]


def framed(*message: object) -> bytes:
    text = json.dumps(message).encode()
    return struct.pack("<i", len(text)) + text


def time_large_farm() -> list[str]:
    _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
    with on_port(mrt("tracker")) as (port, pid), contextlib.ExitStack() as stack:

        def join(first_message: bytes) -> socket.socket:
            link = stack.enter_context(socket.create_connection((HOST, port), timeout=60))
            link.sendall(struct.pack("<i", 0x2F271) + first_message)
            link.recv(4)
            return link

        servers = [join(framed(5, {"key": "server:dev", "addr": [None, 1]})) for _ in range(FARM)]
        clients = iter([join(framed(4, "dev", "", 1)) for _ in range(FARM)])

        def grant() -> None:
            servers.pop().sendall(framed(3, "dev", [1, "dev:0.5"], None))
            assert b"dev:0.5" in next(clients).recv(256)

        grant_ms = median_ms(grant, FARM)
        peak_kib = Path(f"/proc/{pid}/status").read_text().split("VmHWM:")[1].split()[0]
    return [str(FARM), str(FARM), f"{grant_ms:.2g} ms", f"{int(peak_kib) / 1024:.0f} MiB"]


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        bare_tcp = Path(folder) / "bare_tcp"
        source = Path(__file__).parent / "programs" / "bare_tcp.c"
        run("cc", "-O2", source, "-o", bare_tcp)
        farm = time_large_farm()
        rows = compare("any", *measure_all(bare_tcp))
        os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
        rows += compare("one", *measure_all(bare_tcp))
    print_section(
        "RPC",
        "Medians over loopback, each runtime with its own client, server and tracker at their "
        f"default settings. Each side's copy is the median of {COPIES} in a row. "
        "Ratios are to bare sockets. On one core no time goes to waking another, "
        "so the software's own cost weighs most.",
        ["Operation", "Cores", "Bare sockets", "mrt", "TVM"],
        rows,
    )
    print_section(
        "Tracker",
        "`mrt tracker` with every peer connected: the median from an offer to the client's ticket.",
        ["Servers", "Waiting clients", "Grant", "Peak memory"],
        [farm],
    )


if __name__ == "__main__":
    main()
