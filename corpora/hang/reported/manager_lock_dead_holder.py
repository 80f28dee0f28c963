"""A worker is killed while it holds a Manager lock. The manager process does not notice, so the
next worker's acquire is never answered. https://github.com/HKUDS/LightRAG/pull/3413
"""

import multiprocessing as mp
import os
import signal
import sys
import time

FIXED = "--fixed" in sys.argv


def merge_records(lock, records, started):
    with lock:
        started.set()
        if not FIXED:
            os.kill(os.getpid(), signal.SIGKILL)
        time.sleep(4)
        records["merged"] = True


def add_record(lock, records):
    with lock:
        records["conv2d"] = 0.42


def main():
    context = mp.get_context("fork")
    with context.Manager() as manager:
        lock, records, started = manager.Lock(), manager.dict(), manager.Event()
        merger = context.Process(target=merge_records, args=(lock, records, started))
        merger.start()
        started.wait()
        adder = context.Process(target=add_record, args=(lock, records))
        adder.start()
        merger.join()
        adder.join()
        print(dict(records))


if __name__ == "__main__":
    main()
