"""Kernel Tuner compiles and measures 64 variants of a C function."""

from __future__ import annotations

import importlib

numpy = importlib.import_module("numpy")
kernel_tuner = importlib.import_module("kernel_tuner")

SIZE = 4096
SOURCE = """
extern "C" float scale(float *out, float *in, int size) {
  for (int i = 0; i < size; i++) out[i] = in[i] * FACTOR;
  return 1.0f;
}
"""

values = numpy.random.rand(SIZE).astype("f4")
arguments = [numpy.zeros_like(values), values, numpy.int32(SIZE)]
# It prints a line for each variant, which begins with the parameter's name.
kernel_tuner.tune_kernel(
    "scale", SOURCE, SIZE, arguments, {"FACTOR": list(range(64))}, lang="C", iterations=2
)
