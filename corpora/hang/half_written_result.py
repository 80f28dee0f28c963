"""An executor's worker is killed half-way through sending its result."""

import multiprocessing.connection
import os
import signal
from concurrent.futures import ProcessPoolExecutor


def die_while_sending(connection, data):
    os.write(connection.fileno(), data[:4096])
    if len(data) > 4096:
        os.kill(os.getpid(), signal.SIGKILL)


def build():
    multiprocessing.connection.Connection._send = die_while_sending
    return bytes(100_000)


def tune():
    with ProcessPoolExecutor(2, multiprocessing.get_context("fork")) as pool:
        pool.submit(build).result()


tune()
