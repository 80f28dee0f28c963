"""An xdist worker is killed while a process that its test forked still holds the channel to the
controller, which never learns of the crash. https://github.com/pytest-dev/pytest/issues/1550
"""

import multiprocessing as mp
import os
import shutil
import signal
import subprocess
import sys
import tempfile
import time


def serve_measurements(requests):
    while requests.get() is not None:
        pass


def test_small_kernel():
    assert 2 * 2 == 4


def test_large_kernel():
    context = mp.get_context("fork")
    requests = context.SimpleQueue()
    server = context.Process(target=serve_measurements, args=(requests,))
    server.start()
    if os.environ["OUT_OF_MEMORY"] == "1":
        os.kill(os.getpid(), signal.SIGKILL)
    time.sleep(4)
    requests.put(None)
    server.join()


def run_suite(folder):
    shutil.copy(__file__, os.path.join(folder, "test_kernels.py"))
    environment = os.environ | {"OUT_OF_MEMORY": "0" if "--fixed" in sys.argv else "1"}
    command = [sys.executable, "-m", "pytest", "-q", "-n", "2", "test_kernels.py"]
    return subprocess.call(command, cwd=folder, env=environment)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        sys.exit(run_suite(folder))
