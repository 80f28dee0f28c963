"""An extension build is killed while it holds torch's FileBaton. The lock file stays, and the next
build polls for its removal for ever. https://github.com/pytorch/pytorch/issues/189245
"""

import multiprocessing as mp
import os
import signal
import sys
import tempfile
import time

from torch.utils.file_baton import FileBaton

FIXED = "--fixed" in sys.argv


def load_extension(folder, building):
    baton = FileBaton(os.path.join(folder, "lock"))
    if not baton.try_acquire():
        baton.wait()
        return
    try:
        building.set()
        if not FIXED:
            os.kill(os.getpid(), signal.SIGKILL)
        time.sleep(4)
    finally:
        baton.release()


def main(folder):
    context = mp.get_context("fork")
    building = context.Event()
    first = context.Process(target=load_extension, args=(folder, building))
    first.start()
    building.wait()
    load_extension(folder, building)
    first.join()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(folder)
