"""filelock polls for a lock whose holder sleeps for an hour."""

import os
import sys
import time

from filelock import FileLock

reader, writer = os.pipe()
if os.fork() == 0:
    with FileLock("kernel.lock"):
        os.write(writer, b"x")
        time.sleep(4 if "--cured" in sys.argv else 3600)
    os._exit(0)
os.read(reader, 1)
with FileLock("kernel.lock"):
    pass
