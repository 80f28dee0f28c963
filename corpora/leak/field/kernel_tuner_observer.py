"""Kernel Tuner on 64 configurations: kernel_tuner_observer.py C|OpenCL [big|small|fd]."""

import sys

import kernel_tuner
import numpy as np
from kernel_tuner.observers import BenchmarkObserver

LANGUAGE, LEAK = sys.argv[1], sys.argv[2:]
SIZE = 4096
SOURCES = {
    "C": """extern "C" float scale(float *c, float *a, int n) {
              for (int i = 0; i < n; i++) c[i] = a[i] * K;
              return 1.0f;
            }""",
    "OpenCL": """__kernel void scale(__global float *c, __global float *a, int n) {
                   int i = get_global_id(0);
                   if (i < n) c[i] = a[i] * K;
                 }""",
}
SPACES = {"C": {"K": list(range(64))}, "OpenCL": {"K": list(range(32)), "block_size_x": [32, 64]}}
data = np.random.rand(SIZE).astype("f4")
kept = []


class Trace(BenchmarkObserver):
    def get_results(self):
        if "big" in LEAK:
            kept.append(data.copy())  # HERE big
        if "small" in LEAK:
            kept.append([{"i": i} for i in range(100)])  # HERE small
        if "fd" in LEAK:
            kept.append(open("/proc/self/stat"))  # noqa: SIM115  # HERE fd
        print("trial", flush=True)
        return {}


arguments = [np.zeros_like(data), data, np.int32(SIZE)]
options = {"lang": LANGUAGE, "observers": [Trace()], "iterations": 2, "quiet": True}
kernel_tuner.tune_kernel("scale", SOURCES[LANGUAGE], SIZE, arguments, SPACES[LANGUAGE], **options)
