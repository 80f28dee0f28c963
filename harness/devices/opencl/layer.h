// layer.h: what makes a library a layer of the OpenCL loader, which sits beneath linked and
// dlopened callers alike. layer.c is compiled into each such library.
#pragma once

#define CL_TARGET_OPENCL_VERSION 300
#include <CL/cl_layer.h>
#include <stdbool.h>

// A process may have several loaders, since some Python packages bring their own. A call does not
// say which one it came through, so each loader gets a copy of every function.
#define LAYER_LOADERS(X) X(0) X(1) X(2)
enum { LAYER_LOADERS_MAX = 3 };

#pragma GCC visibility push(hidden)

// Where the calls of each loader go on to.
extern cl_icd_dispatch layer_below[LAYER_LOADERS_MAX];

// The library defines this: it puts its own functions for that loader in the table, or declines.
// With too many loaders it is called with LAYER_LOADERS_MAX and no table, and must decline.
bool layer_fill(size_t loader, cl_icd_dispatch *table);

#pragma GCC visibility pop
