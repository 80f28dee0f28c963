"""The parent joins a fork server's worker before it drains the queue that the worker feeds."""

import multiprocessing


def flood(results):
    results.put(bytes(1 << 20))


def collect():
    context = multiprocessing.get_context("forkserver")
    results = context.Queue()
    worker = context.Process(target=flood, args=(results,))
    worker.start()
    worker.join()


if __name__ == "__main__":
    collect()
