"""Two tests, of which one leaks device memory."""

import ctypes

cuda = ctypes.CDLL("libcuda.so.1")
made = ctypes.c_void_p()
assert cuda.cuInit(0) == 0 and cuda.cuCtxCreate_v4(ctypes.byref(made), None, 0, 0) == 0


def allocate():
    assert cuda.cuMemAlloc_v2(ctypes.byref(made), ctypes.c_size_t(1 << 20)) == 0


def test_leaks():
    allocate()


def test_frees():
    allocate()
    assert cuda.cuMemFree_v2(made) == 0
