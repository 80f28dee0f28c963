"""A broker grants one lease at a time; its holder pings while it works, and a third client is
idle."""

import multiprocessing
import select
import signal
import socket
import time

listener = socket.create_server(("127.0.0.1", 0))


def broker():
    holder, idle, waiting = (listener.accept()[0] for _ in range(3))
    waiting.recv(8)
    while select.select([listener, holder, idle, waiting], [], []) and holder.recv(8):
        pass
    waiting.sendall(b"granted")


def hold(link):
    for _ in range(28):
        time.sleep(0.1)
        link.sendall(b"busy")


def start(target):
    with socket.create_connection(listener.getsockname()) as link:
        multiprocessing.Process(target=target, args=(link,), daemon=True).start()


multiprocessing.Process(target=broker).start()
start(hold)
start(lambda link: signal.pause())
with socket.create_connection(listener.getsockname()) as link:
    link.sendall(b"request")
    link.recv(8)
