"""A candidate deadlocks, and the tuner's own time limit, longer than the stall time, drops it."""

import contextlib
import subprocess
import sys

CANDIDATE = "import threading; lock = threading.Lock(); lock.acquire(); lock.acquire()"

with contextlib.suppress(subprocess.TimeoutExpired):
    subprocess.run([sys.executable, "-c", CANDIDATE], timeout=3.5, capture_output=True)
