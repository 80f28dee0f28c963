"""One worker of an executor waits in vain inside its task, and the other is idle."""

import multiprocessing
import threading
from concurrent.futures import ProcessPoolExecutor


def lower():
    threading.Event().wait()


with ProcessPoolExecutor(2, multiprocessing.get_context("fork")) as pool:
    pool.submit(lower).result()
