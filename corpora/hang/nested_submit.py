"""A task waits for another that is queued behind it in a pool of one thread."""

import concurrent.futures

pool = concurrent.futures.ThreadPoolExecutor(1)


def outer():
    return pool.submit(abs, 1).result()


def tune():
    return pool.submit(outer).result()


tune()
