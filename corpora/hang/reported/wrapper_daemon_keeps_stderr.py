"""A compiler wrapper leaves a cache server behind that inherited its stderr. The wrapper is gone,
but check_output() still waits for EOF. https://github.com/python/cpython/issues/75893
"""

import socket
import subprocess
import sys

FIXED = "--fixed" in sys.argv


def cache_server(fd):
    with socket.socket(fileno=fd) as listener:
        connection, _ = listener.accept()  # the only request is "stop"
        connection.close()


def wrapper():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        subprocess.Popen(
            [sys.executable, __file__, "--server", str(listener.fileno())],
            pass_fds=[listener.fileno()],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL if FIXED else None,
        )
        print(listener.getsockname()[1])


def run_compiler():
    command = [sys.executable, __file__, "--wrapper", *sys.argv[1:]]
    output = subprocess.check_output(command, stderr=subprocess.STDOUT)
    with socket.create_connection(("127.0.0.1", int(output))) as stop:
        stop.recv(1)


if __name__ == "__main__":
    if "--server" in sys.argv:
        cache_server(int(sys.argv[2]))
    elif "--wrapper" in sys.argv:
        wrapper()
    else:
        run_compiler()
