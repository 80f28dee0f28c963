"""With max_tasks_per_child above 1, ProcessPoolExecutor counts a retired worker as idle and never
replaces it (so in 3.11). https://github.com/python/cpython/issues/115634
"""

import sys
import time
from concurrent.futures import ProcessPoolExecutor

FIXED = "--fixed" in sys.argv


def measure(config):
    time.sleep(4 if config == 3 else 0.1)
    return 1 / (config + 1)


def measure_all(configs):
    with ProcessPoolExecutor(1, max_tasks_per_child=1 if FIXED else 2) as executor:
        futures = [executor.submit(measure, config) for config in configs]
        timings = []
        for future in futures:
            timings.append(future.result())
        return timings


if __name__ == "__main__":
    print(min(measure_all(range(5))))
