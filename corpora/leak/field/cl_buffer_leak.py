"""Keeps an OpenCL buffer of 1 MiB in each trial, through pyopencl's wheel."""

import sys

import pyopencl as cl

context = cl.create_some_context(interactive=False)
kept = []
for trial in range(40):
    kept.append(cl.Buffer(context, cl.mem_flags.READ_WRITE, 1 << 20))  # HERE
    if "--fixed" in sys.argv:
        kept.clear()
    print("trial", trial)
