"""One worker of a pool is slow, and another was replaced after its task."""

import multiprocessing
import time

with multiprocessing.Pool(2, maxtasksperchild=1) as pool:
    pool.map(time.sleep, [0, 2.8, 0], chunksize=1)
