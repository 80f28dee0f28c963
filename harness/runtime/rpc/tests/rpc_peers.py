"""Starts mrt's and TVM's servers and trackers for the RPC tests."""

import json
import socket
import struct
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

from sdtest import MRT, ROOT, free_port, is_listening, wait_until

HOST = "127.0.0.1"
MODES = {"fork": [], "no-fork": ["--no-fork"]}


@dataclass
class Peer:
    process: subprocess.Popen
    port: int

    @property
    def address(self):
        return f"{HOST}:{self.port}"


def start_mrt(background, command, *options):
    # A loaded machine must not make a healthy client look silent.
    patient = ["--handshake-timeout", 120, "--lease", 120] if command == "server" else []
    port = [] if "--port" in options else ["--port", 0]
    process = background(MRT, command, *port, *patient, *options, stdout=subprocess.PIPE, text=True)
    return Peer(process, int(process.stdout.readline().rsplit(":", 1)[1]))


def start_stock(background, command, *options):
    """Returns at once; see await_listening."""
    port = free_port()
    ports = ["--host", HOST, "--port", port, "--port-end", port + 1]
    program = [sys.executable, "-m", f"tvm.exec.rpc_{command}"]
    return Peer(background(*program, *ports, *options), port)


def await_listening(*peers):
    for peer in peers:
        wait_until(lambda peer=peer: is_listening(peer.port), "a port to open", 120)


def build_kernels(folder: Path) -> Path:
    library = folder / "kernels.so"
    source = Path(__file__).parent / "kernels" / "kernels.c"
    flags = ["-shared", "-fPIC", f"-I{ROOT / 'harness'}"]
    subprocess.run(["cc", *flags, source, "-o", library], check=True)
    return library


def receive(connection, size):
    data = b""
    while len(data) < size and (part := connection.recv(size - len(data))):
        data += part
    return data


class TrackerLink:
    """A bare connection to a tracker."""

    def __init__(self, port):
        self.socket = socket.create_connection((HOST, port), timeout=60)
        self.socket.sendall(struct.pack("<i", 0x2F271))
        assert receive(self.socket, 4) == struct.pack("<i", 0x2F271)

    def send(self, *message):
        text = json.dumps(message).encode()
        self.socket.sendall(struct.pack("<i", len(text)) + text)

    def reply(self):
        (size,) = struct.unpack("<i", receive(self.socket, 4))
        return json.loads(receive(self.socket, size))

    def ask(self, *message):
        self.send(*message)
        return self.reply()

    def queue(self, key):
        return self.ask(6)[1]["queue_info"].get(key)
