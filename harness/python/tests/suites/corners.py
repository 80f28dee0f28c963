import ctypes
import threading
import time

import pytest


@pytest.fixture
def never_torn_down():
    yield
    threading.Event().wait()


def test_teardown(never_torn_down):
    pass


@pytest.mark.timeout(0.5)
def test_polls():
    while True:
        time.sleep(0.01)


@pytest.mark.timeout(0.2)
@pytest.mark.xfail
def test_is_known_to_be_slow():
    time.sleep(60)


def deadlock():
    libc = ctypes.CDLL(None)
    mutex = ctypes.create_string_buffer(64)
    libc.pthread_mutex_lock(mutex)
    libc.pthread_mutex_lock(mutex)


def test_abandons_a_thread():
    threading.Thread(target=deadlock, daemon=True).start()


def test_innocent():
    time.sleep(2)


def test_waits_after_that():
    threading.Event().wait()
