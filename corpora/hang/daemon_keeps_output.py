"""A compiler starts a cache server that outlives it and keeps its output open."""

import os
import socket
import subprocess
import sys


def start_cache_server():
    if os.fork() == 0:
        os.setsid()
        socket.create_server(("127.0.0.1", 0)).accept()


def build():
    subprocess.run([sys.executable, __file__, "cc"], capture_output=True)


start_cache_server() if sys.argv[1:] else build()
