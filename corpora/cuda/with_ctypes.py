"""Usage: with_ctypes.py leaking|healthy. Reaches the driver through dlsym."""

import ctypes
import sys

cuda = ctypes.CDLL("libcuda.so.1")
made = ctypes.c_void_p()
out = ctypes.byref(made)
healthy = sys.argv[1] == "healthy"
assert cuda.cuInit(0) == 0 and cuda.cuCtxCreate_v4(out, None, 0, 0) == 0
for trial in range(40):
    assert cuda.cuMemAlloc_v2(out, ctypes.c_size_t(1 << 20)) == 0  # device memory
    assert not healthy or cuda.cuMemFree_v2(made) == 0
    assert cuda.cuModuleLoadData(out, b"") == 0  # modules
    assert not healthy or cuda.cuModuleUnload(made) == 0
    print("trial", trial, flush=True)
