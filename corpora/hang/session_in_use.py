"""A second client waits its turn while the first holds its session and works in short sleeps."""

import multiprocessing
import socket
import time

listener = socket.create_server(("127.0.0.1", 0))


def serve():
    for _ in range(2):
        with listener.accept()[0] as session:
            while session.recv(8):
                session.sendall(b"ok")


def measure(steps, served):
    with socket.create_connection(listener.getsockname()) as session:
        session.sendall(b"run")
        session.recv(8)
        served.set()
        for _ in range(steps):
            time.sleep(0.1)


served = multiprocessing.Event()
multiprocessing.Process(target=serve).start()
multiprocessing.Process(target=measure, args=(28, served)).start()
served.wait()
measure(0, served)
