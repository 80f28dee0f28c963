"""The parent joins a worker before it drains the queue that the worker is still feeding."""

import multiprocessing


def collect():
    results = multiprocessing.Queue()
    worker = multiprocessing.Process(target=results.put, args=(b"x" * 1000000,))
    worker.start()
    worker.join()


collect()
