"""The only producer of a multiprocessing queue exits without putting anything."""

import multiprocessing
import os


def collect():
    results = multiprocessing.Queue()
    multiprocessing.Process(target=os._exit, args=(1,)).start()
    return results.get()


collect()
