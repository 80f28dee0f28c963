#include "probe/checks/steps.h"

#include "base/text.h"
#include "probe/checks/checks.h"
#include "probe/client/pattern.h"
#include "probe/kernel/probe_kernel.h"

static const size_t slot_sizes[] = {4, 5000, 300000};
static const char *const file_names[] = {"shakedown_0.bin", "shakedown_1.bin", "shakedown_2.bin"};
enum { SLOT_COUNT = SD_COUNT(slot_sizes) };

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

static sd_status time_kernel(model *self, size_t slot, sd_error *err) {
  if (!self->tensors[slot].remote.data || !self->probe->kernel.size) return SD_OK;
  if (!self->kernel.evaluator)
    SD_TRY(sd_probe_load_kernel(self->probe, &self->session, &self->kernel, err));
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

static sd_status crash_kernel(model *self, size_t slot, sd_error *err) {
  if (!self->probe->kernel.size) return SD_OK;
  SD_TRY(sd_probe_start_kernel(self->probe, &self->session, SD_KERNEL_CRASH, err));
  mrt_packet reply;
  return sd_refusal_allowed(sd_session_receive(&self->session, MRT_RPC_RETURN, &reply, err));
}

static const struct {
  const char *name;
  sd_status (*run)(model *self, size_t slot, sd_error *err);
  unsigned weight;
  bool takes_slot;
  bool ends_session;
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
};

static size_t pick_operation(uint64_t *state) {
  uint64_t total = 0;
  for (size_t i = 0; i < SD_COUNT(operations); i++) total += operations[i].weight;
  size_t index = 0;
  for (uint64_t pick = sd_random_next(state) % total; pick >= operations[index].weight; index++)
    pick -= operations[index].weight;
  return index;
}

sd_probe_steps sd_probe_steps_generate(uint64_t *state, size_t count) {
  sd_probe_steps steps = {0};
  while (steps.count < count && steps.count < SD_PROBE_STEPS_MAX) {
    size_t operation = pick_operation(state);
    size_t slot = operations[operation].takes_slot ? sd_random_next(state) % SLOT_COUNT : 0;
    steps.items[steps.count++] = (sd_probe_step){operation, slot};
  }
  return steps;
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
  SD_AUTO_FREE char *text = sd_probe_steps_format(so_far);
  sd_probe_fault(probe, "the steps %s", text);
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
