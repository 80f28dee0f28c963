"""A killed builder leaves PyTorch's marker file, and the next build waits for that to go."""

import os
import signal
import sys
import time

from torch.utils.file_baton import FileBaton


def build_extension(is_killed):
    baton = FileBaton("lock")
    if not baton.try_acquire():
        baton.wait()
        return
    time.sleep(3)
    if is_killed:
        os.kill(os.getpid(), signal.SIGKILL)
    baton.release()


if os.fork() == 0:
    build_extension("--cured" not in sys.argv)
    os._exit(0)
os.wait()
build_extension(False)
