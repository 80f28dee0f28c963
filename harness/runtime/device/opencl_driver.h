// opencl_driver.h: the OpenCL library, opened on first use so that the runtime works without it.
#pragma once

#include "base/error.h"

#include <stdbool.h>

#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>

#define MRT_OPENCL_CALLS(X)                                                                        \
  X(clGetPlatformIDs)                                                                              \
  X(clGetDeviceIDs)                                                                                \
  X(clGetDeviceInfo)                                                                               \
  X(clCreateContext)                                                                               \
  X(clCreateCommandQueue)                                                                          \
  X(clReleaseCommandQueue)                                                                         \
  X(clFlush)                                                                                       \
  X(clCreateBuffer)                                                                                \
  X(clReleaseMemObject)                                                                            \
  X(clEnqueueWriteBuffer)                                                                          \
  X(clEnqueueReadBuffer)                                                                           \
  X(clEnqueueCopyBuffer)                                                                           \
  X(clEnqueueNDRangeKernel)                                                                        \
  X(clWaitForEvents)                                                                               \
  X(clGetEventInfo)                                                                                \
  X(clGetEventProfilingInfo)                                                                       \
  X(clRetainEvent)                                                                                 \
  X(clReleaseEvent)                                                                                \
  X(clCreateProgramWithSource)                                                                     \
  X(clBuildProgram)                                                                                \
  X(clGetProgramInfo)                                                                              \
  X(clGetProgramBuildInfo)                                                                         \
  X(clReleaseProgram)                                                                              \
  X(clCreateKernel)                                                                                \
  X(clGetKernelInfo)                                                                               \
  X(clGetKernelArgInfo)                                                                            \
  X(clGetKernelWorkGroupInfo)                                                                      \
  X(clSetKernelArg)                                                                                \
  X(clReleaseKernel)

typedef struct mrt_opencl_calls {
#define X(name) __typeof__(name) *name;
  MRT_OPENCL_CALLS(X)
#undef X
} mrt_opencl_calls;

// Filled once mrt_opencl_find has succeeded.
extern mrt_opencl_calls mrt_cl;

// Starts the driver if need be, and finds a device: GPUs and accelerators of every platform come
// first, then the rest. SD_ABSENT if there is none, SD_DENIED in a child forked after the start.
SD_MUST_USE sd_status mrt_opencl_find(int index, cl_device_id *out, sd_error *err);

// In such a child not even a release may reach the driver: its threads and locks are the parent's.
bool mrt_opencl_inherited(void);

// Turns an OpenCL code into a status, and describes any failure as "`doing`: CL_...".
SD_MUST_USE sd_status mrt_opencl_status(cl_int code, const char *doing, sd_error *err);
