#include "runtime/kernel/timing.h"

#include "runtime/defect.h"
#include "runtime/device/memory.h"
#include "runtime/object/containers.h"

#include <limits.h>

// A batch grows by at least the golden ratio, as TVM's does.
#define GROWTH 1.618

// One timing in progress.
typedef struct bench {
  mrt_function *function;
  DLDevice device;
  mrt_timing *timing;
  const mrt_value *args;
  size_t count;
  sd_deadline deadline;
  mrt_tensor *flush_from, *flush_to;
} bench;

static void bench_end(bench *self) {
  mrt_release(self->flush_from);
  mrt_release(self->flush_to);
}

sd_status mrt_timing_check(const mrt_timing *timing, sd_error *err) {
  if (timing->number < 1)
    return sd_fail(err, SD_INVALID, "number must be at least 1, not %d", timing->number);
  if (timing->repeat < 1 || timing->repeat > MRT_REPEAT_MAX)
    return sd_fail(err, SD_INVALID, "repeat must be from 1 to %d, not %d", MRT_REPEAT_MAX,
                   timing->repeat);
  if (timing->cooldown_ms > 0 && timing->repeats_per_cooldown < 1)
    return sd_fail(err, SD_INVALID, "repeats per cool-down must be at least 1, not %d",
                   timing->repeats_per_cooldown);
  return SD_OK;
}

static sd_status make_flush_tensors(bench *self, sd_error *err) {
  const int64_t size = (int64_t)self->timing->flush_bytes;
  mrt_layout layout = {{kDLUInt, 8, 1}, 1, &size};
  SD_TRY(mrt_tensor_new(self->device, layout, &self->flush_from, err));
  SD_TRY(mrt_tensor_new(self->device, layout, &self->flush_to, err));
  // Pages that were never written are all one page of zeros, and reading them would evict nothing.
  void *source = mrt_tensor_host_address(self->flush_from);
  if (source) memset(source, 1, self->flush_from->size);
  return SD_OK;
}

static sd_status call_once(const bench *self, mrt_function *function, sd_error *err) {
  return mrt_call(function, self->args, self->count, self->deadline, NULL, err);
}

static sd_status time_batch(const bench *self, double *seconds, sd_error *err) {
  if (sd_deadline_passed(self->deadline))
    return sd_fail(err, SD_TIMEOUT, "the timing was not finished at the deadline");
  if (self->flush_from)
    SD_TRY(mrt_tensor_copy(self->flush_from, self->flush_to, NULL, self->deadline, err));
  mrt_timer timer;
  SD_TRY(mrt_timer_start(&timer, self->device, self->deadline, err));
  SD_TRY(mrt_call_repeatedly(self->function, self->args, self->count, (size_t)self->timing->number,
                             self->deadline, err));
  return mrt_timer_stop(&timer, self->deadline, seconds, err);
}

static int raised_number(int number, double seconds, double wanted_seconds) {
  double projected = wanted_seconds / seconds * number + 1;
  double raised = projected > GROWTH * number ? projected : GROWTH * number;
  return raised < INT_MAX ? (int)raised : INT_MAX;
}

static sd_status time_repeat(const bench *self, double *seconds_per_call, sd_error *err) {
  mrt_timing *timing = self->timing;
  double wanted_seconds = timing->min_repeat_ms / 1e3;
  double seconds = 0;
  for (int64_t zero_readings = 0;;) {
    SD_TRY(time_batch(self, &seconds, err));
    if (seconds >= wanted_seconds || timing->number == INT_MAX) break;
    if (seconds > 0) timing->number = raised_number(timing->number, seconds, wanted_seconds);
    else if (!MRT_DEFECT(ZERO_TIME_SPIN) && ++zero_readings >= timing->zero_limit) break;
  }
  *seconds_per_call = seconds / timing->number;
  return SD_OK;
}

sd_status mrt_time_function(mrt_function *function, DLDevice device, mrt_timing *timing,
                            const mrt_value *args, size_t count, sd_deadline deadline,
                            double *seconds, sd_error *err) {
  SD_TRY(mrt_timing_check(timing, err));
  SD_TRY(mrt_device_check(device, err));
  SD_CLEANUP(bench_end) bench self = {function, device, timing, args, count, deadline};
  if (timing->flush_bytes > 0) SD_TRY(make_flush_tensors(&self, err));
  SD_TRY(call_once(&self, function, err));
  SD_TRY(mrt_device_sync(device, deadline, err));
  for (int i = 0; i < timing->repeat; i++) {
    if (timing->prepare) SD_TRY(call_once(&self, timing->prepare, err));
    SD_TRY(time_repeat(&self, &seconds[i], err));
    if (timing->cooldown_ms > 0 && i % timing->repeats_per_cooldown == 0)
      sd_sleep_until(sd_deadline_min(deadline, sd_deadline_in(timing->cooldown_ms / 1e3)));
  }
  return SD_OK;
}

typedef struct evaluator {
  mrt_object object;
  mrt_function *function;
  DLDevice device;
  mrt_timing timing;
  atomic_int number; // as the last call raised it
} evaluator;

static void evaluator_destroy(mrt_object *object) {
  evaluator *self = (evaluator *)object;
  mrt_release(self->function);
  mrt_release(self->timing.prepare);
}

static const mrt_type evaluator_type = {.name = "time evaluator", .destroy = evaluator_destroy};

static sd_status evaluate(const mrt_invocation *call, mrt_value *result, sd_error *err) {
  evaluator *self = (evaluator *)call->environment;
  mrt_timing timing = self->timing;
  timing.number = atomic_load(&self->number);
  mrt_blob *seconds = mrt_blob_new(NULL, (size_t)timing.repeat * sizeof(double));
  if (!seconds) return sd_fail(err, SD_NO_MEMORY, "out of memory for %d results", timing.repeat);
  *result = mrt_object_value(seconds);
  SD_TRY(mrt_time_function(self->function, self->device, &timing, call->args, call->count,
                           call->deadline, (double *)seconds->data, err));
  atomic_store(&self->number, timing.number);
  return SD_OK;
}

sd_status mrt_time_evaluator_new(mrt_function *function, DLDevice device, mrt_timing timing,
                                 mrt_function **out, sd_error *err) {
  *out = NULL;
  SD_TRY(mrt_timing_check(&timing, err));
  SD_TRY(mrt_device_check(device, err));
  MRT_AUTO evaluator *self = mrt_object_new(&evaluator_type, sizeof *self);
  if (!self) return sd_fail(err, SD_NO_MEMORY, "out of memory making a time evaluator");
  self->function = mrt_retain(function);
  self->device = device;
  self->timing = timing;
  mrt_retain(timing.prepare);
  atomic_init(&self->number, timing.number);
  return mrt_function_new(evaluate, self, out, err);
}

static int compare_seconds(const void *left, const void *right) {
  double a = *(const double *)left, b = *(const double *)right;
  return (a > b) - (a < b);
}

double mrt_median(double *seconds, size_t count) {
  qsort(seconds, count, sizeof *seconds, compare_seconds);
  return (seconds[(count - 1) / 2] + seconds[count / 2]) / 2;
}
