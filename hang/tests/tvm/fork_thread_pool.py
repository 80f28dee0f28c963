"""Apache TVM's own hang: a forked child launches a parallel kernel on its parent's thread pool."""

import multiprocessing
import os
import sys
import threading

os.environ["TVM_NUM_THREADS"] = "2"

import tvm  # noqa: E402
from tvm import te  # noqa: E402


def build():
    source = te.placeholder((1024,), name="source")
    result = te.compute((1024,), lambda i: source[i] + 1, name="result")
    schedule = tvm.s_tir.Schedule(te.create_prim_func([source, result]))
    schedule.parallel(schedule.get_loops("result")[0])
    return tvm.compile(schedule.mod, target="llvm")


def run_kernel(kernel):
    kernel(*(tvm.runtime.empty((1024,), "float32") for _ in range(2)))


def measure(kernel, cured):
    if not cured:
        return run_kernel(kernel)
    # A new thread gets a new pool.
    launcher = threading.Thread(target=run_kernel, args=(kernel,))
    launcher.start()
    launcher.join()


def main():
    kernel = build()
    run_kernel(kernel)
    context = multiprocessing.get_context("fork")
    child = context.Process(target=measure, args=(kernel, "--cured" in sys.argv))
    child.start()
    child.join()
    return child.exitcode


if __name__ == "__main__":
    sys.exit(main())
