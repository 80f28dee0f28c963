"""The worker that has an executor's task is stopped."""

import multiprocessing
import os
import signal
from concurrent.futures import ProcessPoolExecutor


def lower():
    os.kill(os.getpid(), signal.SIGSTOP)


with ProcessPoolExecutor(2, multiprocessing.get_context("fork")) as pool:
    pool.submit(lower).result()
