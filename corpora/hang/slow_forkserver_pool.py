"""A fork server's worker is slow, and the other is idle."""

import multiprocessing
import time

if __name__ == "__main__":
    with multiprocessing.get_context("forkserver").Pool(2) as pool:
        pool.map(time.sleep, [3])
