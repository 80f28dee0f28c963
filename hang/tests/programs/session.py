"""The parts of a held-open hang, each a program of its own: serve, hold PORT, ask PORT."""

import contextlib
import signal
import socket
import sys

if sys.argv[1] == "serve":
    listener = socket.create_server(("127.0.0.1", 0))
    print(listener.getsockname()[1], flush=True)
    while True:
        # A client that is killed before it reads the reply resets the connection.
        with listener.accept()[0] as session, contextlib.suppress(ConnectionError):
            while session.recv(8):
                session.sendall(b"ok")
session = socket.create_connection(("127.0.0.1", int(sys.argv[2])))
session.sendall(b"hello")
print("connected", flush=True)
session.recv(8)
signal.pause()
