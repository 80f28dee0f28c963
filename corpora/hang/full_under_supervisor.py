"""A worker waits for a child that has filled its pipe, while the worker's supervisor ticks and
could send it commands."""

import os
import subprocess
import sys
import threading
import time


def build():
    subprocess.Popen(["seq", "100000"], stdout=subprocess.PIPE).wait()


if sys.argv[1:]:
    threading.Thread(target=os.read, args=(0, 1), daemon=True).start()
    build()
else:
    worker = subprocess.Popen([sys.executable, __file__, "work"], stdin=subprocess.PIPE)
    while worker.poll() is None:
        time.sleep(0.1)
