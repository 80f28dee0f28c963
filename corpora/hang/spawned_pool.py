"""A spawned pool's only worker dies with its task."""

import multiprocessing
import os


def measure_batch():
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        pool.map(os._exit, [1])


if __name__ == "__main__":
    measure_batch()
