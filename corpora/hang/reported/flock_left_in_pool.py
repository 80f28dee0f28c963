"""A pool is forked while a flock is held. The parent only closes its file, so the idle workers keep
the lock and the parent cannot take it again. https://github.com/zopefoundation/zc.lockfile/pull/8
"""

import fcntl
import multiprocessing as mp
import os
import sys
import tempfile

FIXED = "--fixed" in sys.argv


def measure(tile):
    return 100 / tile


def start_workers(path):
    with open(path, "a") as log:
        fcntl.flock(log, fcntl.LOCK_EX)
        pool = mp.get_context("fork").Pool(2)
        if FIXED:
            fcntl.flock(log, fcntl.LOCK_UN)
    return pool


def append_results(path, results):
    with open(path, "a") as log:
        fcntl.flock(log, fcntl.LOCK_EX)
        print(results, file=log)


def main(path):
    with start_workers(path) as pool:
        append_results(path, pool.map(measure, [8, 16, 32]))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(os.path.join(folder, "tuning.log"))
