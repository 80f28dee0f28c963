"""Servers and trackers, mrt's and TVM's, on free loopback ports."""

import shlex
import subprocess
import sys
from pathlib import Path

import pytest
from sdtest import MRT, free_port, is_listening, wait_until

PROGRAMS = Path(__file__).parent / "programs"


class Peer:
    """A command that listens on a port of its own once it is started."""

    def __init__(self, background, make_argv):
        self.port = free_port()
        self.address = f"127.0.0.1:{self.port}"
        self.argv = [str(word) for word in make_argv(self.port)]
        self.command = shlex.join(self.argv)
        self.background = background

    def start(self):
        self.process = self.background(*self.argv, stdout=subprocess.DEVNULL)
        wait_until(lambda: is_listening(self.port), "the peer to listen")
        return self


class Peers:
    def __init__(self, background):
        self.background = background

    def _bound(self, program, options):
        def make_argv(port):
            place = ["--host", "127.0.0.1", "--port", port, "--port-end", port + 1]
            return [*program, *place, *options]

        return Peer(self.background, make_argv)

    def mrt(self, role, *options):
        return self._bound([MRT, role], options)

    def tvm(self, role, *options):
        return self._bound([sys.executable, "-m", f"tvm.exec.rpc_{role}"], options)

    def flawed(self, flaw):
        real = self.mrt("server", "--dialect", "legacy" if flaw == "legacy" else "current").start()
        script = PROGRAMS / "flawed_server.py"
        return Peer(self.background, lambda port: [sys.executable, script, port, real.port, flaw])


@pytest.fixture
def peers(background):
    return Peers(background)
