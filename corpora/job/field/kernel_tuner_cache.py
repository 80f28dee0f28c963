"""Kernel Tuner on a C function, with the cache file from which an interrupted search resumes."""

import os
import sys
import tempfile

import numpy

sys.modules["torch"] = None  # it is optional, and slow to import
import kernel_tuner  # noqa: E402

SOURCE = 'extern "C" float scale(float *x) { x[0] = FACTOR; return FACTOR; }'

os.chdir(tempfile.gettempdir())
arguments = [numpy.zeros(4, numpy.float32)]
kernel_tuner.tune_kernel(
    "scale", SOURCE, 4, arguments, {"FACTOR": [1, 2]}, lang="C", cache="cache.json", quiet=True
)
