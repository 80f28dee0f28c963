// The layer that notes each kernel in the log of launches, and each call that shows it has
// finished. It gives the device no work and asks for no event of its own.
#include <pthread.h>
#include <stdint.h>

#include "devices/log_writer.h"
#include "devices/opencl/layer.h"

static sd_log_queue queue_of(cl_command_queue queue) { return (sd_log_queue){(uintptr_t)queue}; }

static bool is_in_order(const cl_icd_dispatch *below, cl_command_queue queue) {
  cl_command_queue_properties properties = CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE;
  below->clGetCommandQueueInfo(queue, CL_QUEUE_PROPERTIES, sizeof properties, &properties, NULL);
  return !(properties & CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE);
}

// A released kernel's handle soon belongs to another, so the log knows a kernel by its name.
static uintptr_t identify(const cl_icd_dispatch *below, cl_kernel kernel) {
  char name[1024];
  if (below->clGetKernelInfo(kernel, CL_KERNEL_FUNCTION_NAME, sizeof name, name, NULL))
    return (uintptr_t)kernel;
  uintptr_t hash = 1;
  for (const char *letter = name; *letter; letter++) hash = hash * 131 + (unsigned char)*letter;
  if (!sd_log_name_of(&launch_log, hash)) log_keep_name(hash, 0, name);
  return hash;
}

// Zeros if the program has left the choice to the driver.
static void copy_sizes(uint32_t out[3], cl_uint dimensions, const size_t *sizes) {
  for (cl_uint i = 0; sizes && i < 3; i++)
    out[i] = i >= dimensions ? 1 : sizes[i] < UINT32_MAX ? (uint32_t)sizes[i] : UINT32_MAX;
}

// It is recorded first, since a driver may run the kernel before it returns.
static log_span begin_launch(const cl_icd_dispatch *below, cl_command_queue queue, cl_kernel kernel,
                             cl_uint dimensions, const size_t *global, const size_t *local) {
  uint32_t sizes[6] = {0};
  if (!queue || !kernel || dimensions > 3) return (log_span){{0}};
  copy_sizes(sizes, dimensions, global);
  copy_sizes(sizes + 3, dimensions, local);
  return log_launch(identify(below, kernel), queue_of(queue), sizes);
}

static cl_int end_launch(const cl_icd_dispatch *below, log_span span, const cl_event *event,
                         cl_int result) {
  if (result != CL_SUCCESS) log_strike_out(span);
  if (result != CL_SUCCESS || !event) return result;
  if (is_in_order(below, (cl_command_queue)span.queue.stream)) span.after = 0;
  log_keep_event((uintptr_t)*event, span);
  return result;
}

// A command that reads the device's memory ends after all that was queued before it, if in order.
static void end_read(const cl_icd_dispatch *below, log_span earlier, cl_bool blocking,
                     const cl_event *event) {
  if (!is_in_order(below, (cl_command_queue)earlier.queue.stream)) return;
  if (blocking) log_strike_out(earlier);
  else if (event) log_keep_event((uintptr_t)*event, earlier);
}

#define WAIT_LIST cl_uint waits, const cl_event *wait_list, cl_event *event
#define DEFINE_ALL(n)                                                                              \
  static cl_int launch_##n(cl_command_queue queue, cl_kernel kernel, cl_uint dimensions,           \
                           const size_t *offset, const size_t *global, const size_t *local,        \
                           WAIT_LIST) {                                                            \
    const cl_icd_dispatch *below = &layer_below[n];                                                \
    log_span span = begin_launch(below, queue, kernel, dimensions, global, local);                 \
    return end_launch(below, span, event,                                                          \
                      below->clEnqueueNDRangeKernel(queue, kernel, dimensions, offset, global,     \
                                                    local, waits, wait_list, event));              \
  }                                                                                                \
  static cl_int finish_##n(cl_command_queue queue) {                                               \
    log_span earlier = log_all_of(queue_of(queue));                                                \
    cl_int result = layer_below[n].clFinish(queue);                                                \
    if (result == CL_SUCCESS) log_strike_out(earlier);                                             \
    return result;                                                                                 \
  }                                                                                                \
  static cl_int wait_##n(cl_uint count, const cl_event *events) {                                  \
    cl_int result = layer_below[n].clWaitForEvents(count, events);                                 \
    for (cl_uint i = 0; result == CL_SUCCESS && i < count; i++)                                    \
      log_strike_out(log_before_event((uintptr_t)events[i]));                                      \
    return result;                                                                                 \
  }                                                                                                \
  static cl_int query_##n(cl_event event, cl_event_info name, size_t size, void *value,            \
                          size_t *needed) {                                                        \
    cl_int result = layer_below[n].clGetEventInfo(event, name, size, value, needed);               \
    if (result == CL_SUCCESS && name == CL_EVENT_COMMAND_EXECUTION_STATUS && value &&              \
        *(cl_int *)value == CL_COMPLETE)                                                           \
      log_strike_out(log_before_event((uintptr_t)event));                                          \
    return result;                                                                                 \
  }                                                                                                \
  static cl_int read_##n(cl_command_queue queue, cl_mem buffer, cl_bool blocking, size_t offset,   \
                         size_t size, void *to, WAIT_LIST) {                                       \
    log_span earlier = log_all_of(queue_of(queue));                                                \
    cl_int result = layer_below[n].clEnqueueReadBuffer(queue, buffer, blocking, offset, size, to,  \
                                                       waits, wait_list, event);                   \
    if (result == CL_SUCCESS) end_read(&layer_below[n], earlier, blocking, event);                 \
    return result;                                                                                 \
  }                                                                                                \
  static void fill_##n(cl_icd_dispatch *table) {                                                   \
    table->clEnqueueNDRangeKernel = launch_##n;                                                    \
    table->clFinish = finish_##n;                                                                  \
    table->clWaitForEvents = wait_##n;                                                             \
    table->clGetEventInfo = query_##n;                                                             \
    table->clEnqueueReadBuffer = read_##n;                                                         \
  }
LAYER_LOADERS(DEFINE_ALL)

bool layer_fill(size_t loader, cl_icd_dispatch *table) {
#define FILL(n) fill_##n,
  static void (*const fills[])(cl_icd_dispatch *) = {LAYER_LOADERS(FILL)};
  if (!table) return false;
  if (loader == 0) pthread_atfork(NULL, NULL, log_forget_launches);
  fills[loader](table);
  return true;
}
