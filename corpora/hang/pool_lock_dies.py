"""An idle pool worker is killed while it holds the task queue's lock, which its successor needs."""

import multiprocessing
import os
import signal
import time
from pathlib import Path


def tune():
    pool = multiprocessing.get_context("fork").Pool(1)
    worker = pool.apply(os.getpid)
    while "pipe" not in Path(f"/proc/{worker}/wchan").read_text():
        time.sleep(0.01)
    os.kill(worker, signal.SIGKILL)
    while Path(f"/proc/{worker}").exists():
        time.sleep(0.01)
    pool.apply(os.getpid)


tune()
