// What a step did, in words and as a stack.
#include <inttypes.h>

#include "disturb/internal.h"
#include "process/symbols.h"

static const sd_shared_process *process_of(const sd_disturbance *disturbance, size_t step) {
  const sd_disturb_memory *memory = disturbance->memory;
  return &memory->processes[memory->steps[step].process % SD_DISTURB_PROCESSES];
}

pid_t sd_disturbance_victim(const sd_disturbance *disturbance, size_t step) {
  return process_of(disturbance, step)->pid;
}

// The process is gone, so its map is made up again from the one module.
static void resolve(const sd_shared_frame *frame, const sd_shared_frame *previous,
                    sd_symbols **symbols, sd_stack *out) {
  if (!*symbols || previous->module_start != frame->module_start) {
    SD_AUTO_FREE char *map =
        sd_format("%" PRIx64 "-%" PRIx64 " r-xp 00000000 00:01 1 %.*s\n", frame->module_start,
                  frame->module_end, (int)sizeof frame->file - 1, frame->file);
    sd_symbols_free(*symbols);
    *symbols = sd_symbols_open(sd_bytes_of(map));
    sd_symbols_skip_system_lines(*symbols);
  }
  sd_symbols_resolve(*symbols, frame->address, true, out);
}

sd_stack sd_disturbance_stack(const sd_disturbance *disturbance, size_t step) {
  const sd_shared_step *taken = &disturbance->memory->steps[step];
  SD_AUTO(sd_symbols) *symbols = NULL;
  SD_AUTO_STACK python = {0};
  sd_stack out = {.pid = sd_disturbance_victim(disturbance, step)};
  for (uint32_t i = 0; i < taken->frame_count && i < SD_DISTURB_FRAMES; i++) {
    const sd_shared_frame *frame = &taken->frames[i];
    SD_AUTO_FREE char *file = SD_SHARED_TEXT(frame->file);
    SD_AUTO_FREE char *function = SD_SHARED_TEXT(frame->function);
    if (frame->address) resolve(frame, i ? frame - 1 : frame, &symbols, &out);
    else sd_stack_add_frame(&python, &(sd_frame){function, file, frame->line, .python = true});
  }
  SD_AUTO_STACK hashed = sd_stack_interleave(&(sd_stack){0}, &python);
  SD_EACH(frame, &hashed.frames) sd_stack_add_frame(&out, frame);
  return out;
}

static char *describe_size(uint64_t bytes) {
  if (bytes < 10000) return sd_format("%" PRIu64 " byte%s", bytes, bytes == 1 ? "" : "s");
  if (bytes < 10000000) return sd_format("%" PRIu64 " kB", bytes / 1000);
  return sd_format("%" PRIu64 " MB", bytes / 1000000);
}

static char *describe_deed(const sd_plan_step *planned, const sd_shared_step *taken) {
  SD_AUTO_FREE char *object = SD_SHARED_TEXT(taken->object);
  SD_AUTO_FREE char *moved = describe_size(taken->moved);
  SD_AUTO_FREE char *size = describe_size(taken->size);
  const char *name = planned->point.call;
  bool reads = strcmp(name, "read") == 0, starts = strcmp(name, "start") == 0;
  SD_AUTO_FREE char *call = *object ? sd_format("a %s %s %s", name, reads ? "from" : "to", object)
                                    : sd_format("a call of %s", name);
  sd_fault_class fault_class = sd_step_actions[planned->action].fault_class;
  const char *fate = fault_class == SD_CLASS_KILL     ? "was killed"
                     : fault_class == SD_CLASS_FREEZE ? "stopped for good"
                                                      : "had its connection reset";
  if (starts) return sd_format("%s as it started", fate);
  switch (planned->action) {
  case SD_KILL_INSIDE:
  case SD_FREEZE_INSIDE:
  case SD_CUT_INSIDE:
    return sd_format("%s after writing %s of %s to %s", fate, moved, size, object);
  case SD_KILL_AFTER:
  case SD_FREEZE_AFTER: return sd_format("%s just after %s", fate, call);
  case SD_SHORTEN: return sd_format("moved only %s of %s in %s", moved, size, call);
  case SD_FAIL:
  case SD_INTERRUPT: {
    const char *code = strerrorname_np(taken->error);
    return sd_format("got %s (%s) from %s", code ? code : "an error", strerror(taken->error), call);
  }
  default: return sd_format("%s just before %s", fate, call);
  }
}

// Python starts every thread, and takes every lock, at one place, which therefore says little.
static const sd_frame *first_in_other_file(const sd_stack *stack, const sd_frame *inner) {
  SD_EACH(frame, &stack->frames) {
    if (frame > inner && frame->file && strcmp(frame->file, inner->file) != 0) return frame;
  }
  return NULL;
}

char *sd_disturbance_story(const sd_disturbance *disturbance, size_t step, const sd_stack *stack) {
  const sd_shared_process *process = process_of(disturbance, step);
  const sd_plan_step *planned = &disturbance->plan.steps[step];
  SD_AUTO_FREE char *name = sd_shared_process_name(process);
  SD_AUTO_FREE char *place = SD_SHARED_TEXT(process->place);
  SD_AUTO_FREE char *deed = describe_deed(planned, &disturbance->memory->steps[step]);
  const char *path = strchr(place, '.');
  char *story = path ? sd_format("child %s (pid %d, %s) %s", path + 1, process->pid, name, deed)
                     : sd_format("the command (pid %d, %s) %s", process->pid, name, deed);
  const sd_frame *maker = NULL;
  SD_EACH(frame, &stack->frames) {
    if (!maker && frame->function && (frame->python || sd_frame_is_own_code(frame))) maker = frame;
  }
  SD_AUTO_FREE char *where = sd_frame_describe(maker);
  if (!maker) return story;
  sd_set_text(&story, "%s, in %s", story, where);
  bool is_transfer = *disturbance->memory->steps[step].object;
  const sd_frame *user = maker->python && !is_transfer ? first_in_other_file(stack, maker) : NULL;
  SD_AUTO_FREE char *from = sd_frame_describe(user);
  if (user) sd_set_text(&story, "%s, called from %s", story, from);
  return story;
}
