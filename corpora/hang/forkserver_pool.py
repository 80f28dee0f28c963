"""A pool's worker dies with its task, and a fork server is listening."""

import multiprocessing
import os


def measure_batch():
    with multiprocessing.get_context("forkserver").Pool(1) as pool:
        pool.map(os._exit, [1])


if __name__ == "__main__":
    measure_batch()
