"""Runs jobs through TVM's own worker pool: tvm_jobs.py healthy|keep|build JOBS."""

import os
import shutil
import sys

from tvm.support.popen_pool import PopenPoolExecutor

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


def candidate(number):
    """A matrix product of its own size, with tile sizes drawn at random."""
    import tvm
    from tvm import te

    size = 32 + 8 * number
    a = te.placeholder((size, 64), name="a")
    b = te.placeholder((64, 64), name="b")
    k = te.reduce_axis((0, 64), name="k")
    c = te.compute((size, 64), lambda i, j: te.sum(a[i, k] * b[k, j], axis=k), name="c")
    schedule = tvm.s_tir.Schedule(te.create_prim_func([a, b, c]), seed=number + 1)
    block = schedule.get_sblock("c")
    rows, columns, depth = schedule.get_loops(block)
    i0, i1 = schedule.split(rows, schedule.sample_perfect_tile(rows, 2, 8))
    j0, j1 = schedule.split(columns, schedule.sample_perfect_tile(columns, 2, 16))
    schedule.reorder(i0, j0, depth, i1, j1)
    schedule.parallel(i0)
    schedule.unroll(i1)
    schedule.vectorize(j1)
    schedule.decompose_reduction(block, depth)
    return schedule.mod


def build(number):
    """Compiles and exports a candidate, as MetaSchedule's LocalBuilder does."""
    import tvm
    from tvm.s_tir.meta_schedule.builder.local_builder import default_export

    artifact = default_export(tvm.compile(candidate(number), target="llvm").mod)
    shutil.rmtree(os.path.dirname(artifact))
    return os.getpid()


def main():
    mode, jobs = sys.argv[1], int(sys.argv[2])
    pool = PopenPoolExecutor(max_workers=1)
    for job in range(jobs):
        work = (build, job) if mode == "build" else (make_tensor, mode == "keep")
        print(f"trial {job} on {pool.submit(*work).result()}", flush=True)
    pool.shutdown()


main()
