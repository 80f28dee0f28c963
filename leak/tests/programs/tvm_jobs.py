"""Runs jobs through TVM's own worker pool: tvm_jobs.py healthy|keep|build JOBS."""

import os
import sys

try:
    from tvm.support.popen_pool import PopenPoolExecutor
except ImportError:
    from tvm.contrib.popen_pool import PopenPoolExecutor

TENSOR_FLOATS = 4096


def make_tensor(keep):
    import builtins

    import numpy
    import tvm

    tensor = tvm.runtime.tensor(numpy.zeros(TENSOR_FLOATS, "float32"))
    if keep:
        # The job travels by value, so its own globals would be new each time.
        builtins.__dict__.setdefault("kept_tensors", []).append(tensor)
    return os.getpid()


def build(size):
    import tvm
    from tvm import te

    a = te.placeholder((size, size), name="a")
    b = te.placeholder((size, size), name="b")
    k = te.reduce_axis((0, size), name="k")
    c = te.compute((size, size), lambda i, j: te.sum(a[i, k] * b[k, j], axis=k), name="c")
    tvm.compile(te.create_prim_func([a, b, c]), target="llvm")
    return os.getpid()


def main():
    mode, jobs = sys.argv[1], int(sys.argv[2])
    pool = PopenPoolExecutor(max_workers=1)
    for job in range(jobs):
        work = (build, 17 + job) if mode == "build" else (make_tensor, mode == "keep")
        print(f"trial {job} on {pool.submit(*work).result()}", flush=True)
    pool.shutdown()


main()
