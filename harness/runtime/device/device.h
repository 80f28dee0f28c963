// device.h: the local devices, named by type and index. Any thread may call. Every call that names
// a device checks that it exists and has not faulted.
#pragma once

#include "base/deadline.h"
#include "runtime/object/value.h"

#define MRT_CPU ((DLDevice){kDLCPU, 0})

static inline bool mrt_same_device(DLDevice a, DLDevice b) {
  return a.device_type == b.device_type && a.device_id == b.device_id;
}

// TVM's numbering.
typedef enum mrt_attribute {
  MRT_ATTRIBUTE_EXISTS = 0,
  MRT_ATTRIBUTE_THREADS_PER_BLOCK = 1,
  MRT_ATTRIBUTE_SHARED_MEMORY = 3,
  MRT_ATTRIBUTE_COMPUTE_VERSION = 4,
  MRT_ATTRIBUTE_NAME = 5,
  MRT_ATTRIBUTE_CLOCK_RATE = 6,
  MRT_ATTRIBUTE_PROCESSORS = 7,
  MRT_ATTRIBUTE_DRIVER_VERSION = 12,
  MRT_ATTRIBUTE_CACHE_BYTES = 13,
  MRT_ATTRIBUTE_TOTAL_MEMORY = 14,
} mrt_attribute;

// Reads "cpu", "opencl" or "opencl:1". Starts no driver, so it is safe before a fork.
SD_MUST_USE sd_status mrt_device_parse(const char *text, DLDevice *out, sd_error *err);

// "cpu", "opencl", or "unknown".
const char *mrt_device_type_name(DLDeviceType type);

// Succeeds if the device can be used. The first use of OpenCL starts its driver, after which a
// forked child is refused that device: fork first.
SD_MUST_USE sd_status mrt_device_check(DLDevice device, sd_error *err);

// Whether this process has started a driver that a forked child could not use.
bool mrt_devices_forbid_fork(void);

// The caller owns *out: an int, a string, or null if the device lacks that attribute. A missing
// device is an error, except that MRT_ATTRIBUTE_EXISTS gives 0.
SD_MUST_USE sd_status mrt_device_attribute(DLDevice device, mrt_attribute attribute, mrt_value *out,
                                           sd_error *err);

// Marks the device as ruined, as an illegal access does to an accelerator: for the rest of the
// process every call on it fails with `cause`, whatever is reset. A CPU kernel does this by
// raising an error of kind "IllegalAccess".
void mrt_device_fault(DLDevice device, const char *cause);

// Whether a device has faulted, so that only a new process can measure on it.
bool mrt_devices_faulted(void);

// Makes the default stream current in every thread, waits for all streams and forgets their
// errors. Buffers, streams and modules stay valid.
SD_MUST_USE sd_status mrt_device_reset(DLDevice device, sd_deadline deadline, sd_error *err);

// Resets every device that has been used, as the end of a connection must.
SD_MUST_USE sd_status mrt_devices_reset(sd_deadline deadline, sd_error *err);
