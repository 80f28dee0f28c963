"""An RPC server takes one session at a time. A global cache of arguments keeps the first session
open, so the second is never served. https://github.com/apache/tvm/pull/9032
"""

import multiprocessing as mp
import socket
import sys
import time

FIXED = "--fixed" in sys.argv
ARGUMENT_CACHE = {}


def serve_sessions(listener, count):
    for _ in range(count):
        connection, _ = listener.accept()
        with connection:
            while request := connection.recv(1):
                time.sleep(4 if request == b"\x02" else 0.1)
                connection.sendall(request)


def measure_remote(address, trial):
    session = socket.create_connection(address)
    ARGUMENT_CACHE[trial] = session  # a remote array refers to its session
    session.sendall(bytes([trial]))
    reply = session.recv(1)
    if FIXED:
        ARGUMENT_CACHE.pop(trial).close()
    return reply


def main():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        address = listener.getsockname()
        server = mp.get_context("fork").Process(target=serve_sessions, args=(listener, 3))
        server.start()
    for trial in (1, 2, 3):
        print(measure_remote(address, trial), flush=True)
    server.join()


if __name__ == "__main__":
    main()
