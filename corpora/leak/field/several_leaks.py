"""Three leaks in one function that have nothing to do with one another."""

import os
import sys

kept = []
cache = {}


def measure(trial):
    kept.append(bytes(20_000))  # HERE
    cache[trial] = [float(i) for i in range(1000)]  # HERE
    kept.append(open(os.devnull))  # noqa: SIM115  # HERE
    if "--fixed" in sys.argv:
        kept.clear()
        cache.clear()


for number in range(60):
    measure(number)
    print("trial", number)
