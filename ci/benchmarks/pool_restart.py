"""How long a worker pool takes to restart, in mrt and in TVM."""

from __future__ import annotations

import os
import statistics
import tempfile
import time
from pathlib import Path

from common import PREFIX, ROOT, print_section, run
from tvm.support.popen_pool import PopenPoolExecutor

ROUNDS = 9


def compile_timer(program: Path) -> None:
    source = ROOT / "ci" / "benchmarks" / "programs" / "pool_restart.c"
    libraries = [PREFIX / "harness/runtime/libmrt.a", PREFIX / "harness/base/libsd_base.a"]
    flags = ["-O2", "-D_GNU_SOURCE", f"-I{ROOT / 'harness'}"]
    run("cc", *flags, "-o", program, source, *libraries, "-lm")


def time_mrt(program: Path, host: str, workers: int) -> float:
    output = run(program, host, workers, 10 * ROUNDS)
    return statistics.median(map(float, output.split()))


def start_tvm_pool(workers: int) -> PopenPoolExecutor:
    pool = PopenPoolExecutor(max_workers=workers, initializer=os.getpid)
    jobs = [pool.submit(os.getpid) for _ in range(workers)]
    if len({job.result() for job in jobs}) != workers:
        raise SystemExit("TVM did not start every worker")
    return pool


def time_tvm(workers: int) -> float:
    pool = start_tvm_pool(workers)
    seconds = []
    for _ in range(ROUNDS):
        start = time.perf_counter()
        pool.shutdown()
        pool = start_tvm_pool(workers)
        seconds.append(time.perf_counter() - start)
    pool.shutdown()
    return statistics.median(seconds)


def main() -> None:
    rows = []
    with tempfile.TemporaryDirectory() as folder:
        program = Path(folder) / "pool_restart"
        compile_timer(program)
        for workers in (1, 2):
            ours = [time_mrt(program, host, workers) for host in ("managed", "direct")]
            peer = time_tvm(workers)
            rows.append([workers, *(f"{s * 1e3:.2f} ms" for s in ours), f"{peer * 1e3:.0f} ms"])
    print_section(
        "Restarting a worker pool",
        "From asking for a restart until the old workers have gone and each new one has run its "
        "initializer and an empty job: the median. TVM's pool starts a Python interpreter for each "
        "worker, and mrt's forks. So the two do different work, and no ratio is given.",
        ["Workers", "mrt, managed host", "mrt, direct host", "TVM"],
        rows,
    )


if __name__ == "__main__":
    main()
