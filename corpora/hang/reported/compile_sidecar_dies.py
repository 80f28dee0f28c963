"""A compile sidecar dies, but its forked pool workers inherited the result pipe, so the parent's
reader sees no EOF and the future stays pending. https://github.com/pytorch/pytorch/pull/189290
"""

import multiprocessing as mp
import os
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import Future, ProcessPoolExecutor

FIXED = "--fixed" in sys.argv


def compile_kernel(name):
    time.sleep(4 if FIXED else 0.2)
    return f"{name}.so"


def sidecar(result_fd):
    with ProcessPoolExecutor(2, mp.get_context("fork")) as pool:
        binary = pool.submit(compile_kernel, "matmul").result()
        if not FIXED:
            os.kill(os.getpid(), signal.SIGKILL)
        os.write(result_fd, f"{binary}\n".encode())


def read_results(read_fd, future):
    with open(read_fd) as pipe:
        line = pipe.readline()
    if line:
        future.set_result(line.strip())
    else:
        future.set_exception(RuntimeError("the sidecar died"))


def wait_for_compile():
    read_fd, write_fd = os.pipe()
    command = [sys.executable, __file__, "--sidecar", str(write_fd), *sys.argv[1:]]
    process = subprocess.Popen(command, pass_fds=[write_fd])
    os.close(write_fd)
    future = Future()
    threading.Thread(target=read_results, args=(read_fd, future), daemon=True).start()
    print(future.result())
    process.wait()


if __name__ == "__main__":
    if "--sidecar" in sys.argv:
        sidecar(int(sys.argv[2]))
    else:
        wait_for_compile()
