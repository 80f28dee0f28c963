// opencl_kernel.h: one kernel of an OpenCL program as a function. Private to this folder.
#pragma once

#include "runtime/device/opencl_driver.h"
#include "runtime/kernel/loaded.h"

// As a module's `find`. The function retains `owner`, whose built program `program` is.
SD_MUST_USE sd_status mrt_opencl_kernel_find(mrt_loaded_module *owner, cl_program program,
                                             const char *name, mrt_function **out, sd_error *err);
