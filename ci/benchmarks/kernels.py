"""Times the same compiled kernels with mrt's time evaluator and with TVM's."""

from __future__ import annotations

import os
import tempfile
import time
from pathlib import Path
from typing import Any

import numpy as np
import tvm
from common import MRT, listening, print_section
from tvm import rpc, te

THREADS = 2
ROUNDS = 5


def increment(length: int, parallel: bool) -> tuple[Any, list[tuple[int, ...]]]:
    source = te.placeholder((length,), name="source")
    result = te.compute((length,), lambda i: source[i] + 1, name="result")
    schedule = tvm.s_tir.Schedule(te.create_prim_func([source, result]))
    if parallel:
        schedule.parallel(schedule.get_loops(schedule.get_sblock("result"))[0])
    return schedule.mod, [(length,)] * 2


def product(size: int) -> tuple[Any, list[tuple[int, ...]]]:
    left, right = te.placeholder((size, size)), te.placeholder((size, size))
    k = te.reduce_axis((0, size))
    result = te.compute((size, size), lambda i, j: te.sum(left[i, k] * right[k, j], k), name="out")
    schedule = tvm.s_tir.Schedule(te.create_prim_func([left, right, result]))
    rows, columns, depth = schedule.get_loops(schedule.get_sblock("out"))
    schedule.reorder(depth, columns)
    schedule.parallel(rows)
    return schedule.mod, [(size, size)] * 3


def seconds_per_call(module: Any, device: Any, shapes: list[tuple[int, ...]]) -> float:
    time.sleep(0.2)  # lets the other runtime's idle threads stop spinning
    tensors = [tvm.runtime.tensor(np.ones(shape, "float32"), device) for shape in shapes]
    evaluator = module.time_evaluator("main", device, repeat=3, min_repeat_ms=50)
    return float(min(evaluator(*tensors).results))


def compare(remote: Any, library: Path, shapes: list[tuple[int, ...]]) -> list[str]:
    remote.upload(str(library))
    ours, theirs = remote.load_module(library.name), tvm.runtime.load_module(str(library))
    rounds = [
        (seconds_per_call(ours, remote.cpu(), shapes), seconds_per_call(theirs, tvm.cpu(), shapes))
        for _ in range(ROUNDS)
    ]
    mrt, peer = (min(times) for times in zip(*rounds, strict=True))
    return [f"{mrt * 1e6:.3f} us", f"{peer * 1e6:.3f} us", f"{mrt / peer:.2f}"]


def measure_all(remote: Any, folder: Path) -> list[list[str]]:
    kernels = {
        "One element: the cost of a call": increment(1, parallel=False),
        "64 elements in parallel: the cost of a launch": increment(64, parallel=True),
        "1M elements in parallel": increment(1 << 20, parallel=True),
        "256 x 256 matrix product in parallel": product(256),
    }
    rows = []
    for number, (name, (module, shapes)) in enumerate(kernels.items()):
        library = folder / f"kernel{number}.so"
        tvm.compile(module, target="llvm").export_library(str(library))
        rows.append([name, *compare(remote, library, shapes)])
    return rows


def main() -> None:
    os.environ["TVM_NUM_THREADS"] = str(THREADS)
    with (
        listening(MRT, "server", "--port", 0, "--silent") as port,
        tempfile.TemporaryDirectory() as folder,
    ):
        rows = measure_all(rpc.connect("127.0.0.1", port), Path(folder))
    print_section(
        "Timing kernels",
        f"Time per call of one library from TVM's compiler, as each runtime's time evaluator "
        f"reports it on {THREADS} threads: the best of {ROUNDS} alternating rounds.",
        ["Kernel", "mrt", "TVM", "mrt / TVM"],
        rows,
    )


if __name__ == "__main__":
    main()
