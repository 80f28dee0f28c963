// opencl.h: what OpenCL modules need of the OpenCL back end. The device must have been checked.
#pragma once

#include "runtime/device/opencl_queue.h"
#include "runtime/device/stream.h"

// These last as long as the process.
cl_device_id mrt_opencl_id(int index);
cl_context mrt_opencl_context(int index);

// Borrowed from `stream`; the device's default queue for NULL.
mrt_opencl_queue *mrt_opencl_queue_of(int index, mrt_stream *stream);
