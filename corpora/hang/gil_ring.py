"""A native call waits, with Python's global lock held, for a mutex whose owner needs that lock."""

import ctypes
import threading
import time

mutex = ctypes.create_string_buffer(64)
locked = threading.Event()


def hold_mutex():
    ctypes.CDLL(None).pthread_mutex_lock(mutex)
    locked.set()
    while True:
        time.sleep(0.01)


def call_holding_gil():
    locked.wait()
    ctypes.PyDLL(None).pthread_mutex_lock(mutex)


threading.Thread(target=hold_mutex).start()
call_holding_gil()
