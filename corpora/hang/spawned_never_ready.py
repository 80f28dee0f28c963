"""A spawned worker exits without setting the event, a named semaphore, that its parent awaits."""

import multiprocessing
import os


def await_worker():
    context = multiprocessing.get_context("spawn")
    ready = context.Event()
    context.Process(target=os._exit, args=(1,)).start()
    ready.wait()


if __name__ == "__main__":
    await_worker()
