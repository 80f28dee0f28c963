"""A builder is suspended to keep a benchmark quiet and then terminated. A stopped process does not
act on SIGTERM, so the join never ends. After https://github.com/daintreehq/daintree/issues/9085
"""

import multiprocessing as mp
import sys
import threading
import time

import psutil

FIXED = "--fixed" in sys.argv


def build_ahead(ready):
    ready.set()
    while True:
        time.sleep(0.1)


def shut_down(builder):
    builder.terminate()
    builder.join()


def main():
    context = mp.get_context("fork")
    ready = context.Event()
    builder = context.Process(target=build_ahead, args=(ready,))
    builder.start()
    ready.wait()
    handle = psutil.Process(builder.pid)
    handle.suspend()
    if FIXED:  # the pause has a time limit
        threading.Timer(4.5, handle.resume).start()
    while handle.status() != psutil.STATUS_STOPPED:
        time.sleep(0.01)
    time.sleep(0.5)  # the benchmark
    shut_down(builder)


if __name__ == "__main__":
    main()
