#include "runtime/device/opencl_queue.h"

#include "runtime/object/fork_lock.h"

enum { EVENTS_MAX = 1024, FIRST_PAUSE_NS = 20000, LONGEST_PAUSE_NS = 2000000 };

struct mrt_opencl_queue {
  DLDevice device;
  cl_command_queue handle;
  pthread_mutex_t lock;
  uint64_t submitted, collected; // positions in the ring
  uint64_t worked_ns;
  cl_event events[EVENTS_MAX];
};

sd_status mrt_opencl_queue_new(DLDevice device, cl_context context, cl_device_id id,
                               mrt_opencl_queue **out, sd_error *err) {
  SD_AUTO_FREE mrt_opencl_queue *queue = calloc(1, sizeof *queue);
  if (!queue) return sd_fail(err, SD_NO_MEMORY, "out of memory making a stream");
  cl_int code = CL_SUCCESS;
  queue->handle = mrt_cl.clCreateCommandQueue(context, id, CL_QUEUE_PROFILING_ENABLE, &code);
  SD_TRY(mrt_opencl_status(code, "making a command queue", err));
  queue->device = device;
  pthread_mutex_init(&queue->lock, NULL);
  *out = SD_MOVE(queue);
  return SD_OK;
}

cl_command_queue mrt_opencl_queue_handle(const mrt_opencl_queue *queue) { return queue->handle; }

// Above CL_COMPLETE while the command is pending, and negative if it failed.
static cl_int progress_of(cl_event event) {
  cl_int progress = CL_COMPLETE;
  cl_int code = mrt_cl.clGetEventInfo(event, CL_EVENT_COMMAND_EXECUTION_STATUS, sizeof progress,
                                      &progress, NULL);
  return code == CL_SUCCESS ? progress : code;
}

static uint64_t duration_ns(cl_event event) {
  cl_ulong start = 0;
  cl_ulong end = 0;
  mrt_cl.clGetEventProfilingInfo(event, CL_PROFILING_COMMAND_START, sizeof start, &start, NULL);
  mrt_cl.clGetEventProfilingInfo(event, CL_PROFILING_COMMAND_END, sizeof end, &end, NULL);
  return end > start ? end - start : 0;
}

// Accounts for the commands before position `end`, all of which are over.
static uint64_t collect(mrt_opencl_queue *queue, uint64_t end) {
  MRT_HOLD(&queue->lock);
  for (; queue->collected < end; queue->collected++) {
    cl_event event = queue->events[queue->collected % EVENTS_MAX];
    cl_int progress = progress_of(event);
    sd_error err;
    if (progress >= CL_COMPLETE) queue->worked_ns += duration_ns(event);
    else if (mrt_opencl_status(progress, "a command ended abnormally", &err) != SD_OK)
      mrt_device_fault(queue->device, err.message);
    mrt_cl.clReleaseEvent(event);
  }
  return queue->worked_ns;
}

// OpenCL has no wait with a time limit, so one with a deadline polls.
static sd_status await_event(cl_event event, sd_deadline deadline, sd_error *err) {
  if (sd_deadline_is_none(deadline)) mrt_cl.clWaitForEvents(1, &event);
  for (int64_t pause_ns = FIRST_PAUSE_NS; progress_of(event) > CL_COMPLETE;) {
    if (sd_deadline_passed(deadline))
      return sd_fail(err, SD_TIMEOUT, "the OpenCL stream was still working at the deadline");
    sd_sleep_until(sd_deadline_min(deadline, (sd_deadline){sd_now_ns() + pause_ns}));
    if (pause_ns < LONGEST_PAUSE_NS) pause_ns += pause_ns / 4;
  }
  return SD_OK;
}

// Retains the newest event, if any is pending, and gives the position after it.
static cl_event newest_event(mrt_opencl_queue *queue, uint64_t *end) {
  MRT_HOLD(&queue->lock);
  *end = queue->submitted;
  if (queue->collected == *end) return NULL;
  cl_event event = queue->events[(*end - 1) % EVENTS_MAX];
  mrt_cl.clRetainEvent(event);
  return event;
}

sd_status mrt_opencl_queue_sync(mrt_opencl_queue *queue, sd_deadline deadline, uint64_t *worked_ns,
                                sd_error *err) {
  uint64_t end = 0;
  cl_event newest = newest_event(queue, &end);
  if (newest) {
    sd_status status = await_event(newest, deadline, err);
    mrt_cl.clReleaseEvent(newest);
    SD_TRY(status);
  }
  uint64_t total_ns = collect(queue, end);
  if (worked_ns) *worked_ns = total_ns;
  return SD_OK;
}

// False if the ring is full.
static bool try_enqueue(mrt_opencl_queue *queue, mrt_opencl_command command, cl_int *code) {
  MRT_HOLD(&queue->lock);
  if (queue->submitted - queue->collected == EVENTS_MAX) return false;
  *code = command.enqueue(queue->handle, command.context,
                          &queue->events[queue->submitted % EVENTS_MAX]);
  if (*code == CL_SUCCESS) queue->submitted++;
  return true;
}

sd_status mrt_opencl_queue_submit(mrt_opencl_queue *queue, mrt_opencl_command command,
                                  sd_deadline deadline, sd_error *err) {
  cl_int code = CL_SUCCESS;
  while (!try_enqueue(queue, command, &code))
    SD_TRY(mrt_opencl_queue_sync(queue, deadline, NULL, err));
  // Without a flush a driver may hold the command back until somebody blocks on it.
  if (code == CL_SUCCESS) code = mrt_cl.clFlush(queue->handle);
  return mrt_opencl_status(code, command.doing, err);
}

void mrt_opencl_queue_free(mrt_opencl_queue *queue) {
  sd_error err;
  if (queue && !mrt_opencl_inherited() &&
      mrt_opencl_queue_sync(queue, SD_NO_DEADLINE, NULL, &err) == SD_OK) {
    mrt_cl.clReleaseCommandQueue(queue->handle);
    pthread_mutex_destroy(&queue->lock);
  }
  free(queue);
}
