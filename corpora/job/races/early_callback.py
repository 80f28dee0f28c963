"""A callback is added under the lock that it takes, and runs at once if the future is done."""

import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

lock = threading.RLock() if sys.argv[1:] else threading.Lock()
pending = set()


def forget(future):
    with lock:
        pending.discard(future)


with ThreadPoolExecutor(2) as pool, lock:
    build = pool.submit(time.sleep, 0.02)
    pending.add(build)
    build.add_done_callback(forget)
