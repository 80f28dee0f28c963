"""A Pool worker is killed in mid-task, as by the OOM killer. The pool replaces the worker but
not the task, so map() never returns. https://github.com/mapillary/OpenSfM/issues/190
"""

import multiprocessing as mp
import os
import signal
import sys
import time

FIXED = "--fixed" in sys.argv


def build(tile):
    if tile == 64:
        if not FIXED:
            os.kill(os.getpid(), signal.SIGKILL)
        time.sleep(4)
    return tile * tile


def build_all(tiles):
    with mp.get_context("spawn").Pool(2) as pool:
        return pool.map(build, tiles, chunksize=1)


if __name__ == "__main__":
    print(build_all([8, 16, 32, 64, 128]))
