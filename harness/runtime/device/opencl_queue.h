// opencl_queue.h: an OpenCL command queue that keeps its events, to time them and notice failures.
// Any thread may call.
#pragma once

#include "runtime/device/device.h"
#include "runtime/device/opencl_driver.h"

typedef struct mrt_opencl_queue mrt_opencl_queue;

SD_MUST_USE sd_status mrt_opencl_queue_new(DLDevice device, cl_context context, cl_device_id id,
                                           mrt_opencl_queue **out, sd_error *err);

// Waits for the work. Accepts NULL.
void mrt_opencl_queue_free(mrt_opencl_queue *queue);

// For blocking commands, which need no event.
cl_command_queue mrt_opencl_queue_handle(const mrt_opencl_queue *queue);

// A command that does not block.
typedef struct mrt_opencl_command {
  const char *doing; // for the error: "launching a kernel"
  cl_int (*enqueue)(cl_command_queue queue, const void *context, cl_event *event);
  const void *context;
} mrt_opencl_command;

// The deadline bounds the wait for room.
SD_MUST_USE sd_status mrt_opencl_queue_submit(mrt_opencl_queue *queue, mrt_opencl_command command,
                                              sd_deadline deadline, sd_error *err);

// Waits for what has been submitted. A command that ended abnormally faults the device, since
// OpenCL promises nothing about its context afterwards. `worked_ns` may be NULL.
SD_MUST_USE sd_status mrt_opencl_queue_sync(mrt_opencl_queue *queue, sd_deadline deadline,
                                            uint64_t *worked_ns, sd_error *err);
