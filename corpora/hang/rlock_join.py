"""The main thread joins a worker while holding the RLock that the worker needs."""

import threading

registry = threading.RLock()


def deregister():
    registry.acquire()


def shut_down():
    with registry:
        worker = threading.Thread(target=deregister)
        worker.start()
        worker.join()


shut_down()
