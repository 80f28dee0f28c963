// fixtures.h: what the tests of this folder share. A failure here is a failed check, and gives
// NULL.
#pragma once

#include "base/file.h"
#include "runtime/device/memory.h"
#include "runtime/kernel/load.h"
#include "testing/test.h"

// Compiles cpu_kernels.c of the checkout at `root`, with one more compiler option, into `library`.
void compile_cpu_kernels(const char *root, const char *option, sd_buffer *library);

// The same without an option, compiled once.
sd_bytes cpu_kernels(const char *root);

// Replaces the file `name` in the test's folder and loads it.
SD_MUST_USE sd_status load_content(const char *name, sd_bytes content, DLDevice device,
                                   mrt_module **out, sd_error *err);

// A function of a module that nothing else holds.
mrt_function *load_function(sd_bytes content, DLDevice device, const char *name);

// A float32 vector holding 0, 1, 2 and so on.
mrt_tensor *counting_tensor(DLDevice device, int64_t length);

// Expects element i to be `first` + i * `step`.
void expect_series(mrt_tensor *tensor, float first, float step);
