"""Usage: callback.py holding|releasing. Waits for a stream whose callback needs the GIL."""

import ctypes
import sys

cuda = (ctypes.PyDLL if sys.argv[1] == "holding" else ctypes.CDLL)("libcuda.so.1")
context, module, kernel = (ctypes.c_void_p() for _ in range(3))
assert cuda.cuInit(0) == 0 and cuda.cuCtxCreate_v4(ctypes.byref(context), None, 0, 0) == 0
assert cuda.cuModuleLoadData(ctypes.byref(module), b"") == 0
assert cuda.cuModuleGetFunction(ctypes.byref(kernel), module, b"scale_ms500") == 0
assert cuda.cuLaunchKernel(kernel, 1, 1, 1, 1, 1, 1, 0, None, None, None) == 0
callback = ctypes.CFUNCTYPE(None, ctypes.c_void_p)(lambda _: print("done"))
assert cuda.cuLaunchHostFunc(None, callback, None) == 0
assert cuda.cuStreamSynchronize(None) == 0
