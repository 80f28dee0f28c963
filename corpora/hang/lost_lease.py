"""A client takes the only lease and exits; the broker never answers the next."""

import multiprocessing
import selectors
import socket

listener = socket.create_server(("127.0.0.1", 0))


def broker():
    events, free = selectors.DefaultSelector(), True
    events.register(listener, selectors.EVENT_READ)
    while True:
        for key, _ in events.select():
            if key.fileobj is listener:
                events.register(listener.accept()[0], selectors.EVENT_READ)
            elif not key.fileobj.recv(8):
                events.unregister(key.fileobj)
            elif free:
                free = False
                key.fileobj.sendall(b"granted")


def request():
    link = socket.create_connection(listener.getsockname())
    link.sendall(b"request")
    return link.recv(8)


multiprocessing.Process(target=broker).start()
first = multiprocessing.Process(target=request)
first.start()
first.join()
request()
