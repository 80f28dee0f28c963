"""Usage: with_triton.py leaking|healthy|endless. Triton's autotuner, for a new size in each trial.

Without PyTorch it needs a timer and a tensor of ours. The leaking timer keeps its flush buffer.
"""

import ctypes
import sys


class WithoutTorch:
    """PyTorch needs libcudart, which takes only the real driver."""

    @staticmethod
    def find_spec(name, *_):
        if name == "torch":
            raise ModuleNotFoundError(name)


sys.meta_path.insert(0, WithoutTorch)

import triton  # noqa: E402
import triton.language as tl  # noqa: E402

cuda = ctypes.CDLL("libcuda.so.1")


def check(result):
    assert result == 0, result


class Tensor:
    dtype = tl.float32

    def __init__(self, size):
        self.address = ctypes.c_uint64()
        check(cuda.cuMemAlloc_v2(ctypes.byref(self.address), ctypes.c_size_t(size)))

    def data_ptr(self):
        return self.address.value


def time_candidate(launch, quantiles):
    flush = Tensor(1 << 20)
    launch()
    check(cuda.cuCtxSynchronize())
    if sys.argv[1] != "leaking":
        check(cuda.cuMemFree_v2(flush.address))
    return [1.0 for _ in quantiles]


def tuned(kernel):
    configs = [triton.Config({"BLOCK": block}) for block in (64, 128)]
    return triton.autotune(configs, key=["size"], do_bench=time_candidate)(kernel)


@tuned
@triton.jit(do_not_specialize=["size"])
def fill(out, size, BLOCK: tl.constexpr):
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(out + at, 1.0, mask=at < size)


@tuned
@triton.jit
def endless_count(out, size, BLOCK: tl.constexpr):
    while tl.load(out, volatile=True) < size:
        tl.store(out + 1, 1.0)


context = ctypes.c_void_p()
check(cuda.cuInit(0))
check(cuda.cuDevicePrimaryCtxRetain(ctypes.byref(context), 0))
check(cuda.cuCtxSetCurrent(context))
data = Tensor(1 << 20)
for trial in range(40):
    (endless_count if sys.argv[1] == "endless" else fill)[(32,)](data, 1000 + trial)
    print("trial", trial, flush=True)
