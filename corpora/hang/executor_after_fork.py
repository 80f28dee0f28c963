"""A forked child submits work to its parent's thread pool."""

import concurrent.futures
import os

pool = concurrent.futures.ThreadPoolExecutor(1)


def measure():
    return pool.submit(abs, -1).result()


measure()
child = os.fork()
if child == 0:
    os._exit(measure())
os.waitpid(child, 0)
