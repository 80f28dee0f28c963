import ctypes
import threading
import time
import warnings

import pytest


def test_first():
    warnings.warn("an old warning", stacklevel=1)


@pytest.mark.skip(reason="not today")
def test_skipped():
    pass


def test_wrong():
    assert 1 + 1 == 3


def test_lost_wakeup():
    threading.Event().wait()


def test_waits_for_a_slow_thread():
    done = threading.Event()
    threading.Timer(0.7, done.set).start()
    done.wait()


def test_native_deadlock():
    libc = ctypes.PyDLL(None)  # keeps the GIL
    mutex = ctypes.create_string_buffer(64)
    libc.pthread_mutex_lock(mutex)
    libc.pthread_mutex_lock(mutex)


def test_last():
    time.sleep(0.01)
