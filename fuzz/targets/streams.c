// Links: mrt
// Sources: fuzz/targets/devices/*.c
#include "fuzz/targets/devices/world.h"

#include "runtime/device/cpu.h"
#include "runtime/kernel/contest.h"

enum { ENTRANTS_MAX = 3 };

static void copy_tensor(void *state, sd_fuzz_input *input) {
  world *w = state;
  tensor_slot *from = &w->tensors[sd_fuzz_below(input, TENSORS)];
  tensor_slot *to = &w->tensors[sd_fuzz_below(input, TENSORS)];
  mrt_stream *named = w->streams[sd_fuzz_below(input, STREAMS + 1)].stream;
  if (!from->tensor || !to->tensor) return;
  size_t stream = !named ? w->current : named == w->streams[0].stream ? 0 : 1;
  SD_FUZZ_STEP("copy tensor %td to tensor %td on %s", from - w->tensors, to - w->tensors,
               !named   ? "the current stream"
               : stream ? "stream 1"
                        : "stream 0");
  claim(w, from, stream);
  claim(w, to, stream);
  sd_error err;
  sd_status status = mrt_tensor_copy(from->tensor, to->tensor, named, SD_NO_DEADLINE, &err);
  SD_FUZZ_REQUIRE(status == (from == to ? SD_INVALID : SD_OK), "wrong-result", "a copy ended as %s",
                  sd_status_name(status));
  memmove(to->content, from->content, sizeof to->content);
}

// Through memory of the host that is lent to the runtime, and on to another library.
static void copy_to_host(void *state, sd_fuzz_input *input) {
  world *w = state;
  tensor_slot *from = &w->tensors[sd_fuzz_below(input, TENSORS)];
  if (!from->tensor) return;
  SD_FUZZ_STEP("copy tensor %td to the host", from - w->tensors);
  settle(w, w->current);
  claim(w, from, w->current);
  int32_t host[ELEMENTS] = {0};
  MRT_AUTO mrt_buffer *lent = mrt_buffer_borrow(host, sizeof host);
  mrt_tensor *to = NULL;
  sd_error err;
  SD_FUZZ_REQUIRE_OK(mrt_tensor_view(lent, 0, tensor_layout, &to, &err), &err);
  SD_FUZZ_REQUIRE_OK(mrt_tensor_copy(from->tensor, to, NULL, SD_NO_DEADLINE, &err), &err);
  DLManagedTensor *loan = mrt_tensor_to_dlpack(to);
  mrt_release(to);
  settle(w, w->current);
  SD_FUZZ_REQUIRE(memcmp(loan->dl_tensor.data, from->content, sizeof host) == 0, "wrong-result",
                  "a copy to the host differs from its source");
  loan->deleter(loan);
}

static void ask_attribute(void *state, sd_fuzz_input *input) {
  mrt_attribute attribute = (mrt_attribute)sd_fuzz_below(input, 16);
  SD_FUZZ_STEP("ask for attribute %d", attribute);
  MRT_AUTO_VALUE mrt_value value = {0};
  sd_error err;
  SD_FUZZ_REQUIRE_OK(mrt_device_attribute(device, attribute, &value, &err), &err);
  SD_FUZZ_REQUIRE(value.kind == MRT_NULL || value.kind == MRT_INT || mrt_value_text(value),
                  "wrong-result", "an attribute is a %s", mrt_value_type_name(value));
}

static void view_tensor(void *state, sd_fuzz_input *input) {
  const world *w = state;
  const mrt_tensor *tensor = w->tensors[sd_fuzz_below(input, TENSORS)].tensor;
  size_t offset = sd_fuzz_below(input, 20);
  const int64_t shape[] = {(int8_t)sd_fuzz_byte(input), (int64_t)sd_fuzz_below(input, 3)};
  if (!tensor) return;
  SD_FUZZ_STEP("view %jd x %jd bytes at offset %zu", (intmax_t)shape[0], (intmax_t)shape[1],
               offset);
  MRT_AUTO mrt_tensor *view = NULL;
  sd_error err;
  sd_status status =
      mrt_tensor_view(tensor->buffer, offset, (mrt_layout){{kDLUInt, 8, 1}, 2, shape}, &view, &err);
  bool fits = shape[0] >= 0 && offset + (size_t)(shape[0] * shape[1]) <= tensor->size;
  SD_FUZZ_REQUIRE((status == SD_OK) == fits, "wrong-result", "a view was wrongly %s",
                  fits ? "refused" : "accepted");
}

// Every call must refuse a device that is not there, or not the stream's, and change nothing.
static void name_wrong_device(void *state, sd_fuzz_input *input) {
  const world *w = state;
  const DLDevice wrong[] = {
      {device.device_type, -1}, {device.device_type, 99}, {kDLCPU, 1}, {kDLCUDA, 0}};
  DLDevice named = wrong[sd_fuzz_below(input, SD_COUNT(wrong))];
  mrt_stream *stream = w->streams[sd_fuzz_below(input, STREAMS + 1)].stream;
  SD_FUZZ_STEP("use device %d of type %d", named.device_id, named.device_type);
  mrt_stream *made = NULL;
  mrt_buffer *buffer = NULL;
  mrt_timer timer;
  mrt_value exists;
  sd_error err;
  SD_FUZZ_REQUIRE(mrt_stream_new(named, &made, &err) == SD_ABSENT &&
                      mrt_stream_set(named, stream, &err) == SD_ABSENT &&
                      mrt_stream_sync(named, stream, SD_NO_DEADLINE, &err) == SD_ABSENT &&
                      mrt_timer_start(&timer, named, SD_NO_DEADLINE, &err) == SD_ABSENT &&
                      mrt_buffer_new(named, 1, &buffer, &err) == SD_ABSENT &&
                      mrt_device_reset(named, SD_NO_DEADLINE, &err) == SD_ABSENT &&
                      mrt_device_attribute(named, MRT_ATTRIBUTE_EXISTS, &exists, &err) == SD_OK &&
                      !exists.integer,
                  "wrong-result", "a device that does not exist was accepted");
}

// What a candidate does with two tensors. Each call is counted.
typedef enum behaviour { COPIES, DOES_NOTHING, FAILS, BEHAVIOURS } behaviour;
static const char *const behaviour_names[BEHAVIOURS] = {"copies", "does nothing", "fails"};

typedef struct candidate {
  mrt_object object;
  behaviour behaviour;
  long calls, calls_allowed;
} candidate;

static const mrt_type candidate_type = {.name = "candidate"};

static sd_status act(const mrt_invocation *call, mrt_value *result, sd_error *err) {
  candidate *self = (candidate *)call->environment;
  SD_FUZZ_REQUIRE(++self->calls <= self->calls_allowed, "spin",
                  "a candidate is still being called after the %ld calls that its settings allow",
                  self->calls_allowed);
  if (self->behaviour == FAILS) return sd_fail(err, SD_FAILED, "as planned");
  if (self->behaviour == DOES_NOTHING) return SD_OK;
  return mrt_tensor_copy(MRT_VALUE_AS(mrt_tensor, call->args[0]),
                         MRT_VALUE_AS(mrt_tensor, call->args[1]), NULL, call->deadline, err);
}

static mrt_function *candidate_new(behaviour what, long calls_allowed) {
  MRT_AUTO candidate *self = mrt_object_new(&candidate_type, sizeof *self);
  self->behaviour = what;
  self->calls_allowed = calls_allowed;
  mrt_function *function = NULL;
  sd_error err;
  SD_FUZZ_REQUIRE_OK(mrt_function_new(act, self, &function, &err), &err);
  return function;
}

// Only the CPU can be given a kernel that fails without ruining the device.
static void launch_failing_kernel(void *state, sd_fuzz_input *input) {
  world *w = state;
  if (device.device_type != kDLCPU) return;
  SD_FUZZ_STEP("launch a kernel that fails");
  MRT_AUTO mrt_function *body = candidate_new(FAILS, 1);
  MRT_AUTO mrt_function *kernel = NULL;
  sd_error err;
  SD_FUZZ_REQUIRE_OK(mrt_cpu_kernel_new(body, &kernel, &err), &err);
  sd_status status = mrt_call(kernel, NULL, 0, SD_NO_DEADLINE, NULL, &err);
  bool queued = w->current != DEFAULT_STREAM;
  SD_FUZZ_REQUIRE(status == (queued ? SD_OK : SD_FAILED), "wrong-result", "a launch ended as %s",
                  sd_status_name(status));
  if (queued) w->streams[w->current].busy = w->streams[w->current].has_failed = true;
}

static void hold_contest(void *state, sd_fuzz_input *input) {
  world *w = state;
  mrt_timing timing = {.number = 1 + sd_fuzz_flag(input)};
  timing.repeat = 1 + sd_fuzz_flag(input);
  timing.zero_limit = 1 + (int)sd_fuzz_below(input, 3);
  timing.min_repeat_ms = sd_fuzz_flag(input);
  timing.flush_bytes = sd_fuzz_flag(input) ? 64 : 0;
  mrt_entrant entrants[ENTRANTS_MAX];
  behaviour behaviours[ENTRANTS_MAX];
  size_t count = 1 + sd_fuzz_below(input, ENTRANTS_MAX);
  long batches = timing.repeat * (timing.min_repeat_ms ? timing.zero_limit : 1);
  for (size_t i = 0; i < count; i++) {
    behaviours[i] = (behaviour)sd_fuzz_below(input, BEHAVIOURS);
    entrants[i].name = behaviour_names[behaviours[i]];
    entrants[i].function = candidate_new(behaviours[i], 1 + batches * timing.number);
    // Filling a minimum duration takes that long, unless there is nothing to fill it with.
    bool takes_time =
        behaviours[i] == COPIES || (device.device_type == kDLCPU && w->current == DEFAULT_STREAM);
    if (takes_time) timing.min_repeat_ms = 0;
    SD_FUZZ_STEP("enter a candidate that %s", entrants[i].name);
  }
  SD_FUZZ_STEP("time them: %d x %d calls, for at least %d ms", timing.repeat, timing.number,
               timing.min_repeat_ms);
  settle(w, w->current);
  mrt_contest contest = {device, (const mrt_layout[]){tensor_layout, tensor_layout}, 2, timing};
  mrt_entrant *winner = NULL;
  sd_error err;
  SD_FUZZ_REQUIRE_OK(mrt_contest_run(&contest, entrants, count, SD_NO_DEADLINE, &winner, &err),
                     &err);
  for (size_t i = 0; i < count; i++) {
    bool failed = entrants[i].error.status != SD_OK;
    SD_FUZZ_REQUIRE(failed == (behaviours[i] == FAILS), "wrong-result",
                    "a candidate that %s ended as %s", entrants[i].name,
                    sd_status_name(entrants[i].error.status));
    SD_FUZZ_REQUIRE(failed || (winner && winner->seconds <= entrants[i].seconds), "wrong-result",
                    "the winner is not the fastest");
    mrt_release(entrants[i].function);
  }
}

static void run(sd_fuzz_input *input) {
  static const sd_fuzz_operation operations[] = {
      make_stream,       free_stream,           set_stream,   sync_stream,  reset_device,
      make_tensor,       free_tensor,           read_tensor,  copy_tensor,  view_tensor,
      name_wrong_device, launch_failing_kernel, hold_contest, copy_to_host, ask_attribute};
  static const sd_fuzz_program program = {operations, SD_COUNT(operations), 12, world_check};
  world w;
  world_begin(&w);
  sd_fuzz_run_program(&program, &w, input);
  world_end(&w);
}

SD_FUZZ_TARGET(.summary = "a device's streams, tensors, copies, timers and reset",
               .is_sequence = true, .uses_device = true, .input_bytes_max = 48,
               .set_up = open_device, .run = run);
