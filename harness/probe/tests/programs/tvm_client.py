"""Stock TVM clients for the proxy's tests. The first argument names the scene."""

import os
import sys
import threading

import numpy as np
import tvm
from tvm import rpc

HOST, PORT = os.environ["SHAKEDOWN_PROXY_HOST"], int(os.environ["SHAKEDOWN_PROXY_PORT"])


def connect():
    if "TVM_TRACKER_PORT" in os.environ:
        return rpc.connect_tracker(HOST, PORT).request("dev")
    return rpc.connect(HOST, PORT)


def work(remote):
    values = np.arange(300_000, dtype="float32")
    assert (tvm.runtime.tensor(values, remote.cpu()).numpy() == values).all()
    remote.upload(bytearray(b"x" * 100_000), "kept.bin")
    assert remote.download("kept.bin") == b"x" * 100_000
    return remote


def call_closures(remote):
    assert remote.get_function("rpc.test.add_to_lhs")(10)(5) == 15
    assert remote.get_function("rpc.test.remote_return_nd")("get_arr")().shape == (10,)


def clean():
    for _ in range(2):
        call_closures(work(connect()))


def leak():
    remote = connect()
    first = tvm.runtime.empty((64, 32), "float32", remote.cpu())
    freed = tvm.runtime.empty((5,), "float32", remote.cpu())
    second = tvm.runtime.empty((7,), "int8", remote.cpu())
    del freed
    print(os.getpid(), first.shape, second.shape, flush=True)
    os._exit(0)


def hold():
    """A forgotten tensor keeps the device from the next job, until standard input closes."""
    kept = [tvm.runtime.empty((16,), "float32", connect().cpu())]
    second = threading.Thread(target=connect)
    second.start()
    sys.stdin.read()
    kept.clear()
    second.join()


def retry():
    for attempt in range(3):
        try:
            work(connect())
        except Exception:
            continue
        print("succeeded at attempt", attempt)
        return
    sys.exit(1)


globals()[sys.argv[1]]()
