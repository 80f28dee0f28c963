"""A child hands a job to a thread that exists only in its parent, and waits for it to be done."""

import os
import queue
import threading

jobs = queue.SimpleQueue()


def serve():
    while True:
        jobs.get().set()


def measure():
    done = threading.Event()
    jobs.put(done)
    done.wait()


threading.Thread(target=serve, daemon=True).start()
measure()
if os.fork() == 0:
    measure()
os.wait()
