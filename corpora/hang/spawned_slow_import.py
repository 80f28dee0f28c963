"""A spawned worker is slow to import, and has yet to open the event that its parent awaits."""

import multiprocessing
import time

if __name__ == "__main__":
    context = multiprocessing.get_context("spawn")
    ready = context.Event()
    context.Process(target=ready.set).start()
    ready.wait()
else:
    time.sleep(3)
