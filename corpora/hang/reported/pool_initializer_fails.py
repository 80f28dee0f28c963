"""Every Pool worker dies in its initializer and is replaced by another that does the same, so no
task ever runs. https://github.com/python/cpython/issues/87472
"""

import multiprocessing as mp
import sys
import tempfile
import threading
import time
from pathlib import Path

FIXED = "--fixed" in sys.argv


def open_device(path):
    time.sleep(0.5)  # loading the driver
    if not path.exists():
        sys.exit(1)


def measure(config):
    return config * 2


def tune(device):
    with mp.get_context("fork").Pool(2, open_device, (device,)) as pool:
        if FIXED:  # the device comes up late
            threading.Timer(4, device.touch).start()
        return pool.map(measure, range(8))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        print(tune(Path(folder, "device0")))
