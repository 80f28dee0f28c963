"""A random searcher redraws until it finds an untried configuration, but the budget is larger than
the restricted search space. https://github.com/autogluon/autogluon/issues/10
"""

import sys
import time

from kernel_tuner.searchspace import Searchspace

FIXED = "--fixed" in sys.argv
PATIENCE_S = 3.5


def next_config(space, tried):
    start = time.monotonic()
    while not FIXED or time.monotonic() - start < PATIENCE_S:
        config = space.get_random_sample(1)[0]
        if config not in tried:
            return config
    return None


def search(budget):
    parameters = {"block_size_x": [16, 32, 64, 128], "tile": [1, 2, 4, 8]}
    space = Searchspace(parameters, ["block_size_x * tile <= 128"], max_threads=1024)
    tried = {}
    while len(tried) < budget and (config := next_config(space, tried)):
        tried[config] = 1 / (config[0] * config[1])
    return min(tried, key=tried.get)


if __name__ == "__main__":
    print(search(budget=20))
