#include "probe/checks/steps.h"

#include "base/sequence.h"
#include "base/text.h"
#include "probe/checks/checks.h"
#include "probe/client/pattern.h"
#include "probe/kernel/probe_kernel.h"
#include "report/wording.h"

static const size_t slot_sizes[] = {4, 5000, 300000};
static const char *const file_names[] = {"shakedown_0.bin", "shakedown_1.bin", "shakedown_2.bin"};
enum { SLOT_COUNT = SD_COUNT(slot_sizes), FRAGMENTS = 7, VARIED_LENGTH_MAX = 60, STEPS_TOLD = 8 };
static const double MOMENT_S = 0.02;

// One session, and what the server must be holding for it.
typedef struct model {
  sd_probe *probe;
  sd_session session;
  sd_known_tensor tensors[SLOT_COUNT];
  sd_buffer files[SLOT_COUNT];
  sd_loaded_kernel kernel;
  uint64_t stream;
  bool has_stream, stream_is_current;
  bool current_was_freed;
} model;

static void end_session(model *self) {
  sd_session_abandon(&self->session);
  for (size_t slot = 0; slot < SLOT_COUNT; slot++) {
    sd_known_tensor_forget(&self->tensors[slot]);
    sd_buffer_free(&self->files[slot]);
  }
  *self = (model){self->probe, SD_SESSION_CLOSED};
}

static sd_status write_tensor(model *self, size_t slot, sd_error *err) {
  return sd_probe_fill(self->probe, &self->session, SD_CPU, slot_sizes[slot], &self->tensors[slot],
                       err);
}

static sd_status read_tensor(model *self, size_t slot, sd_error *err) {
  if (!self->tensors[slot].remote.data) return SD_OK;
  return sd_probe_verify(self->probe, &self->session, &self->tensors[slot], 0, err);
}

static sd_status free_tensor(model *self, size_t slot, sd_error *err) {
  mrt_wire_tensor remote = self->tensors[slot].remote;
  sd_known_tensor_forget(&self->tensors[slot]);
  return remote.data ? sd_session_free(&self->session, &remote, err) : SD_OK;
}

static sd_status load_kernel(model *self, sd_error *err) {
  if (self->kernel.evaluator) return SD_OK;
  return sd_probe_load_kernel(self->probe, &self->session, &self->kernel, err);
}

static sd_status time_kernel(model *self, size_t slot, sd_error *err) {
  if (!self->tensors[slot].remote.data || !self->probe->kernel.size) return SD_OK;
  SD_TRY(load_kernel(self, err));
  return sd_probe_time_kernel(self->probe, &self->session, &self->kernel, &self->tensors[slot],
                              err);
}

static sd_status upload(model *self, size_t slot, sd_error *err) {
  sd_buffer *file = &self->files[slot];
  sd_buffer_free(file);
  *file = sd_pattern(sd_random_next(&self->probe->pattern_seed), slot_sizes[slot]);
  mrt_wire_value ignored;
  return sd_call_on_file(&self->session, "upload", file_names[slot], file, MRT_WIRE_NULL, &ignored,
                         err);
}

static sd_status download(model *self, size_t slot, sd_error *err) {
  if (!self->files[slot].size) return SD_OK;
  return sd_probe_verify_file(self->probe, &self->session, file_names[slot], &self->files[slot],
                              err);
}

static sd_status remove_file(model *self, size_t slot, sd_error *err) {
  sd_buffer_free(&self->files[slot]);
  mrt_wire_value ignored;
  return sd_call_on_file(&self->session, "remove", file_names[slot], NULL, MRT_WIRE_NULL, &ignored,
                         err);
}

static sd_status provoke_exception(model *self, size_t slot, sd_error *err) {
  mrt_wire_value ignored;
  sd_status status = sd_call_on_file(&self->session, "download", "shakedown_absent.bin", NULL,
                                     MRT_WIRE_NULL, &ignored, err);
  return status == SD_FAILED ? SD_OK : status;
}

static sd_status on_stream(model *self, mrt_rpc_code code, uint64_t stream, sd_error *err) {
  return sd_session_on_stream(&self->session, code, self->probe->stream_device, stream, err);
}

static sd_status set_stream(model *self, size_t slot, sd_error *err) {
  if (!self->has_stream)
    SD_TRY(sd_session_new_stream(&self->session, self->probe->stream_device, &self->stream, err));
  self->has_stream = self->stream_is_current = true;
  self->current_was_freed = false;
  return on_stream(self, MRT_RPC_SET_STREAM, self->stream, err);
}

static sd_status free_stream(model *self, size_t slot, sd_error *err) {
  if (!self->has_stream) return SD_OK;
  self->current_was_freed = self->stream_is_current;
  self->has_stream = self->stream_is_current = false;
  return on_stream(self, MRT_RPC_FREE_STREAM, self->stream, err);
}

static sd_status copy_on_stream(model *self, size_t slot, sd_error *err) {
  // A client that goes on after freeing its current stream has to choose another.
  if (self->current_was_freed) SD_TRY(on_stream(self, MRT_RPC_SET_STREAM, 0, err));
  self->current_was_freed = false;
  SD_AUTO_KNOWN_TENSOR data = {0};
  sd_probe *probe = self->probe;
  SD_TRY(sd_probe_fill(probe, &self->session, probe->stream_device, slot_sizes[slot], &data, err));
  SD_TRY(on_stream(self, MRT_RPC_SYNC_STREAM, self->stream_is_current ? self->stream : 0, err));
  SD_TRY(sd_probe_verify(probe, &self->session, &data, 0, err));
  return sd_session_free(&self->session, &data.remote, err);
}

static sd_status finish(model *self, size_t slot, sd_error *err) {
  return sd_session_finish(&self->session, err);
}

static sd_status die(model *self, size_t slot, sd_error *err) { return SD_OK; }

static sd_status die_writing(model *self, size_t slot, sd_error *err) {
  SD_TRY(write_tensor(self, slot, err));
  sd_link_plan_death(&self->session.link, SD_DIE_HALF_WAY);
  return sd_as_planned(&self->session.link, write_tensor(self, slot, err));
}

static sd_status die_reading(model *self, size_t slot, sd_error *err) {
  SD_TRY(write_tensor(self, slot, err));
  sd_link_plan_death(&self->session.link, SD_DIE_IN_REPLY);
  return sd_as_planned(&self->session.link, read_tensor(self, slot, err));
}

static sd_status die_uploading(model *self, size_t slot, sd_error *err) {
  sd_link_plan_death(&self->session.link, SD_DIE_HALF_WAY);
  self->session.link.fault.fatal_message++; // the function is looked up first
  return sd_as_planned(&self->session.link, upload(self, slot, err));
}

// Uploading the kernel again would overwrite a library that the session has loaded.
static sd_status start_kernel(model *self, int64_t action, sd_error *err) {
  SD_TRY(load_kernel(self, err));
  return sd_probe_start_loaded_kernel(self->probe, &self->session, &self->kernel, action, err);
}

static sd_status die_in_kernel(model *self, size_t slot, sd_error *err) {
  if (!self->probe->kernel.size) return SD_OK;
  return start_kernel(self, sd_kernel_sleep_action(MOMENT_S), err);
}

static sd_status fail_kernel(model *self, size_t slot, sd_error *err) {
  if (!self->probe->kernel.size) return SD_OK;
  SD_TRY(start_kernel(self, SD_KERNEL_FAIL, err));
  mrt_packet reply;
  sd_status status = sd_session_receive(&self->session, MRT_RPC_RETURN, &reply, err);
  if (status != SD_OK) return status == SD_FAILED ? SD_OK : status;
  return sd_probe_object(self->probe, "wrong-result", err,
                         "the server reported success after a kernel returned an error");
}

static sd_status crash_kernel(model *self, size_t slot, sd_error *err) {
  if (!self->probe->kernel.size) return SD_OK;
  SD_TRY(start_kernel(self, SD_KERNEL_CRASH, err));
  mrt_packet reply;
  return sd_refusal_allowed(sd_session_receive(&self->session, MRT_RPC_RETURN, &reply, err));
}

static sd_status fragment(model *self, size_t slot, sd_error *err) {
  self->session.link.fault.pieces = FRAGMENTS;
  return SD_OK;
}

static sd_status read_late(model *self, size_t slot, sd_error *err) {
  SD_AUTO_KNOWN_TENSOR data = {0};
  SD_TRY(sd_probe_fill(self->probe, &self->session, SD_CPU, SD_LARGE_TENSOR_SIZE, &data, err));
  SD_TRY(sd_probe_verify(self->probe, &self->session, &data, MOMENT_S, err));
  return sd_session_free(&self->session, &data.remote, err);
}

static const struct {
  const char *name;
  sd_status (*run)(model *self, size_t slot, sd_error *err);
  unsigned weight;
  bool takes_slot;
  bool ends_session;
  bool is_varied_only; // what a seed gives without --time must not change
} operations[] = {
    {"write", write_tensor, 8, true},
    {"read", read_tensor, 6, true},
    {"free", free_tensor, 2, true},
    {"time", time_kernel, 4, true},
    {"upload", upload, 4, true},
    {"download", download, 4, true},
    {"remove", remove_file, 1, true},
    {"exception", provoke_exception, 2},
    {"set-stream", set_stream, 4},
    {"free-stream", free_stream, 4},
    {"device-copy", copy_on_stream, 3, true},
    {"shutdown", finish, 1, .ends_session = true},
    {"die", die, 2, .ends_session = true},
    {"die-writing", die_writing, 1, true, true},
    {"die-reading", die_reading, 1, true, true},
    {"crash", crash_kernel, 1, .ends_session = true},
    {"die-uploading", die_uploading, 1, true, true, .is_varied_only = true},
    {"die-in-kernel", die_in_kernel, 1, .ends_session = true, .is_varied_only = true},
    {"kernel-error", fail_kernel, 2, .is_varied_only = true},
    {"fragment", fragment, 1, .is_varied_only = true},
    {"read-late", read_late, 1, .is_varied_only = true},
};

static sd_probe_steps generate(sd_choices *from, const unsigned *weights, size_t count) {
  sd_probe_steps steps = {0};
  sd_generator generator = {SD_COUNT(operations), weights, count};
  for (size_t operation;
       steps.count < SD_PROBE_STEPS_MAX && sd_generate(&generator, from, &operation);) {
    size_t slot = operations[operation].takes_slot ? sd_choose(from, SLOT_COUNT) : 0;
    steps.items[steps.count++] = (sd_probe_step){operation, slot};
  }
  return steps;
}

sd_probe_steps sd_probe_steps_generate(uint64_t *state, size_t count) {
  unsigned weights[SD_COUNT(operations)];
  for (size_t i = 0; i < SD_COUNT(operations); i++)
    weights[i] = operations[i].is_varied_only ? 0 : operations[i].weight;
  return generate(&(sd_choices){.random = state}, weights, count);
}

// Swarm testing: with half of the operations left out, the rest meet in ways that an even mix
// hardly ever gives, such as a long session or one death after another.
sd_probe_steps sd_probe_steps_generate_varied(uint64_t *state) {
  static const unsigned factors[] = {0, 0, 1, 4};
  sd_choices from = {.random = state};
  unsigned weights[SD_COUNT(operations)];
  for (size_t i = 0; i < SD_COUNT(operations); i++)
    weights[i] = operations[i].weight * factors[sd_choose(&from, SD_COUNT(factors))];
  return generate(&from, weights, 1 + sd_choose(&from, VARIED_LENGTH_MAX));
}

void sd_probe_steps_close(sd_probe_steps *steps) {
  bool is_closed =
      steps->count && operations[steps->items[steps->count - 1].operation].ends_session;
  if (is_closed || steps->count == SD_PROBE_STEPS_MAX) return;
  size_t shutdown = 0;
  while (operations[shutdown].run != finish) shutdown++;
  steps->items[steps->count++] = (sd_probe_step){shutdown};
}

bool sd_probe_steps_contain(const sd_probe_steps *steps, const sd_probe_steps *part) {
  size_t found = 0;
  for (size_t i = 0; i < steps->count && found < part->count; i++)
    found += memcmp(&steps->items[i], &part->items[found], sizeof(sd_probe_step)) == 0;
  return found == part->count;
}

char *sd_probe_steps_format(const sd_probe_steps *steps) {
  SD_AUTO_BUFFER text = {0};
  for (const sd_probe_step *step = steps->items; step < steps->items + steps->count; step++) {
    sd_buffer_printf(&text, "%s%s", text.size ? "," : "", operations[step->operation].name);
    if (operations[step->operation].takes_slot) sd_buffer_printf(&text, ":%zu", step->slot);
  }
  return sd_copy_text(sd_buffer_text(&text));
}

static sd_status parse_step(char *word, sd_probe_step *out, sd_error *err) {
  const char *name = strsep(&word, ":");
  sd_nearest nearest = {.typed = name};
  for (size_t i = 0; i < SD_COUNT(operations); i++) {
    sd_nearest_offer(&nearest, operations[i].name);
    if (strcmp(name, operations[i].name) != 0) continue;
    *out = (sd_probe_step){i, word ? (size_t)(*word - '0') : 0};
    if (!word || (operations[i].takes_slot && out->slot < SLOT_COUNT && !word[1])) return SD_OK;
    return sd_fail(err, SD_INVALID, "step %s takes %s", name,
                   operations[i].takes_slot ? "a slot from 0 to 2" : "no slot");
  }
  return sd_fail(err, SD_INVALID, "unknown step '%.80s'\n  Did you mean %s?", name, nearest.best);
}

sd_status sd_probe_steps_parse(const char *text, sd_probe_steps *out, sd_error *err) {
  SD_AUTO_FREE char *copy = sd_copy_text(text);
  out->count = 0;
  for (char *rest = copy; rest;) {
    if (out->count == SD_PROBE_STEPS_MAX)
      return sd_fail(err, SD_INVALID, "a sequence has at most %d steps", SD_PROBE_STEPS_MAX);
    SD_TRY(parse_step(strsep(&rest, ","), &out->items[out->count++], err));
  }
  return SD_OK;
}

static sd_status take_step(model *self, const sd_probe_steps *so_far, bool is_last, sd_error *err) {
  sd_probe *probe = self->probe;
  const sd_probe_step *step = &so_far->items[so_far->count - 1];
  if (so_far->count > STEPS_TOLD) {
    sd_probe_fault(probe, "%zu steps that end with %s", so_far->count,
                   operations[step->operation].name);
  } else {
    SD_AUTO_FREE char *text = sd_probe_steps_format(so_far);
    sd_probe_fault(probe, "the step%s %s", sd_plural(so_far->count), text);
  }
  if (self->session.link.fd < 0) SD_TRY(sd_probe_enter(probe, &self->session, 0, err));
  SD_TRY(operations[step->operation].run(self, step->slot, err));
  if (!operations[step->operation].ends_session && !is_last) return SD_OK;
  end_session(self);
  probe->now.fault_ns = sd_now_ns();
  return sd_probe_recover_on(probe, probe->stream_device, err);
}

sd_status sd_probe_steps_run(sd_probe *probe, sd_probe_steps *steps, sd_error *err) {
  SD_CLEANUP(end_session) model self = {probe, SD_SESSION_CLOSED};
  size_t total = steps->count;
  for (size_t done = 0; done < total; done++) {
    steps->count = done + 1;
    sd_status status = take_step(&self, steps, steps->count == total, err);
    if (sd_is_peer_failure(status)) sd_probe_blame(probe, false, err);
    SD_TRY(status);
  }
  return SD_OK;
}
