#include "runtime/device/cpu.h"

#include "runtime/device/cpu_stream.h"
#include "runtime/threads/pool.h"

#include <sys/mman.h>

// From this size a buffer asks for huge pages, which spare a kernel its TLB misses and an upload
// most of its page faults.
enum { HUGE_PAGE = 2 << 20, HUGE_BUFFER = 2 * HUGE_PAGE };

static sd_status cpu_open(int index, sd_error *err) {
  if (index == 0) return SD_OK;
  return sd_fail(err, SD_ABSENT, "there is no device cpu:%d\n  The CPU is cpu:0", index);
}

static sd_status cpu_attribute(int index, mrt_attribute attribute, mrt_value *out, sd_error *err) {
  if (attribute == MRT_ATTRIBUTE_PROCESSORS) *out = mrt_int_value(mrt_pool_default_threads());
  if (attribute == MRT_ATTRIBUTE_TOTAL_MEMORY)
    *out = mrt_int_value(sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE));
  return SD_OK;
}

static sd_status cpu_allocate(int index, size_t size, void **data, sd_error *err) {
  bool huge = size >= HUGE_BUFFER;
  if (size > PTRDIFF_MAX || posix_memalign(data, huge ? HUGE_PAGE : MRT_ALIGNMENT, size) != 0)
    return sd_fail(err, SD_NO_MEMORY, "cannot allocate %zu bytes on the CPU", size);
  if (huge) madvise(*data, size - size % HUGE_PAGE, MADV_HUGEPAGE); // only a hint
  return SD_OK;
}

static sd_status cpu_transfer(mrt_stream *stream, const mrt_host_copy *transfer, sd_error *err) {
  char *on_device = (char *)transfer->buffer->data + transfer->offset;
  if (transfer->from_host) memmove(on_device, transfer->from_host, transfer->size);
  else memmove(transfer->to_host, on_device, transfer->size);
  return SD_OK;
}

static sd_status copy_now(const mrt_invocation *call, mrt_value *result, sd_error *err) {
  const mrt_tensor *from = (const mrt_tensor *)call->args[0].object;
  const mrt_tensor *to = (const mrt_tensor *)call->args[1].object;
  memmove(mrt_tensor_host_address(to), mrt_tensor_host_address(from), from->size);
  return SD_OK;
}

static sd_status cpu_copy(mrt_stream *stream, mrt_tensor *from, mrt_tensor *to,
                          sd_deadline deadline, sd_error *err) {
  const mrt_value args[] = {mrt_object_value(from), mrt_object_value(to)};
  mrt_invocation call = {.args = args, .count = SD_COUNT(args), .deadline = deadline};
  mrt_value nothing = mrt_null_value();
  return mrt_cpu_stream_run(stream, copy_now, &call, &nothing, err);
}

const mrt_backend mrt_cpu_backend = {
    .type = kDLCPU,
    .name = "cpu",
    .open = cpu_open,
    .attribute = cpu_attribute,
    .allocate = cpu_allocate,
    .deallocate = free,
    .transfer = cpu_transfer,
    .copy = cpu_copy,
    .stream_new = mrt_cpu_stream_new,
    .sync = mrt_cpu_stream_sync,
};

static sd_status call_on_current_stream(const mrt_invocation *call, mrt_value *result,
                                        sd_error *err) {
  const mrt_function *body = (const mrt_function *)call->environment;
  MRT_AUTO mrt_stream *stream = NULL;
  SD_TRY(mrt_stream_current(MRT_CPU, &stream, err));
  mrt_invocation inner = *call;
  inner.environment = body->environment;
  return mrt_cpu_stream_run(stream, body->code, &inner, result, err);
}

sd_status mrt_cpu_kernel_new(mrt_function *body, mrt_function **out, sd_error *err) {
  SD_TRY(mrt_function_new(call_on_current_stream, body, out, err));
  (*out)->reruns = body->reruns;
  return SD_OK;
}
