// load.h: loads compiled kernels onto a local device. Any thread may call.
//
// A CPU module is a shared library with TVM's kernel ABI (see abi.h). An OpenCL module is a file
// of OpenCL C. Calling one of their functions puts the kernel on the current stream.
#pragma once

#include "runtime/device/device.h"
#include "runtime/object/module.h"

enum { MRT_MODULE_SLOTS_DEFAULT = 1024 };

// Loads `path`, or shares the module that is already loaded from that path with the same content.
// It unloads when the last reference to it, or to a function of it, goes. While it is loaded the
// file may be removed or replaced, but not written to. Blocks while OpenCL compiles; a failure
// there carries the compiler's messages. On success the caller owns one reference in *out.
SD_MUST_USE sd_status mrt_module_load(const char *path, DLDevice device, mrt_module **out,
                                      sd_error *err);

// Sets how many modules each device may hold at once; a load beyond that is refused.
void mrt_module_set_slots(size_t slots);
