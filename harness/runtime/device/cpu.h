// cpu.h: running functions of this process as kernels of the CPU device.
#pragma once

#include "runtime/device/stream.h"
#include "runtime/object/function.h"

// Wraps `body` as a kernel: a call runs it on the caller's current CPU stream. On the default
// stream that is an ordinary call. On another, the call returns null at once, the arguments are
// kept until `body` has run, and the next sync reports a failure. Retains `body`. On success the
// caller owns one reference in *out.
SD_MUST_USE sd_status mrt_cpu_kernel_new(mrt_function *body, mrt_function **out, sd_error *err);
