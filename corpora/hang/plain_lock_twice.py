"""A plain Python Lock, which records no owner, is taken twice."""

import threading

guard = threading.Lock()


def flush():
    guard.acquire()


def emit():
    with guard:
        flush()


emit()
