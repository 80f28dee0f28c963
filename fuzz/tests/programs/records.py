"""An Atheris target with the bug that PLANTED names, on inputs that start with "!?"."""

import ctypes
import os
import sys
import threading
import time

import atheris

PLANTED = os.environ.get("PLANTED")
lock = threading.Lock()


def flush():
    with lock:
        pass


@atheris.instrument_func
def parse(data):
    if len(data) < 2 or data[0] != ord("!") or data[1] != ord("?"):
        return
    if PLANTED in ("exception", "slow-start"):
        raise LookupError(f"no record {data!r}")
    if PLANTED == "segfault":
        ctypes.string_at(8)
    with lock:
        if PLANTED == "deadlock":
            flush()
    flush()


if PLANTED == "slow-start":
    time.sleep(4)
atheris.Setup(sys.argv, parse)
atheris.Fuzz()
