"""The parent joins its worker before reading the result. The result is larger than the queue's
pipe, so the worker cannot exit. https://github.com/n8n-io/n8n/pull/19084
"""

import multiprocessing as mp
import sys

FIXED = "--fixed" in sys.argv


def profile(results):
    results.put([float(i) for i in range(100_000)])


def run_isolated():
    context = mp.get_context("forkserver")
    results = context.Queue()
    worker = context.Process(target=profile, args=(results,))
    worker.start()
    if not FIXED:
        worker.join()
    samples = results.get()
    worker.join()
    return samples


if __name__ == "__main__":
    print(len(run_isolated()))
