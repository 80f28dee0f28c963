"""A worker is killed, well after its start, before it has set the event that its parent awaits."""

import multiprocessing
import os
import signal
import time
from pathlib import Path


def work():
    Path("worker").write_text(str(os.getpid()))
    time.sleep(1)
    os.kill(os.getpid(), signal.SIGKILL)


done = multiprocessing.Event()
multiprocessing.Process(target=work).start()
done.wait()
