"""A client waits at an idle broker for a server that is slow to start and register."""

import multiprocessing
import select
import socket
import time

listener = socket.create_server(("127.0.0.1", 0))


def broker():
    client = listener.accept()[0]
    client.recv(8)
    select.select([listener, client], [], [])
    client.sendall(b"granted")


def register():
    time.sleep(2.8)
    socket.create_connection(listener.getsockname())


link = socket.create_connection(listener.getsockname())
multiprocessing.Process(target=broker).start()
multiprocessing.Process(target=register).start()
link.sendall(b"request")
link.recv(8)
