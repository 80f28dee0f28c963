#include "process/stack.h"

#include <inttypes.h>

#include "base/file.h"

void sd_stack_add_frame(sd_stack *stack, const sd_frame *frame) {
  sd_frame copy = *frame;
  copy.function = sd_copy_text(frame->function);
  copy.file = sd_copy_text(frame->file);
  copy.module = sd_copy_text(frame->module);
  *SD_PUSH(&stack->frames) = copy;
}

sd_stack sd_stack_copy(const sd_stack *stack) {
  sd_stack copy = {.pid = stack->pid, .tid = stack->tid, .title = sd_copy_text(stack->title)};
  SD_EACH(frame, &stack->frames) sd_stack_add_frame(&copy, frame);
  return copy;
}

void sd_stack_free(sd_stack *stack) {
  SD_EACH(frame, &stack->frames) {
    free(frame->function);
    free(frame->file);
    free(frame->module);
  }
  free(stack->frames.items);
  free(stack->title);
  *stack = (sd_stack){0};
}

char *sd_frame_describe(const sd_frame *frame) {
  if (!frame) return sd_format("an unknown place");
  const char *function = frame->function ? frame->function : "??";
  if (frame->file && frame->line)
    return sd_format("%s (%s:%d)", function, sd_base_name(frame->file), frame->line);
  if (!frame->module) return sd_format("%s", function);
  if (frame->function) return sd_format("%s (%s)", function, sd_base_name(frame->module));
  return sd_format("%s+0x%" PRIx64, sd_base_name(frame->module), frame->offset);
}

static json_t *frame_to_json(const sd_frame *frame) {
  json_t *json = sd_must(json_object());
  sd_json_set_text(json, "function", frame->function);
  sd_json_set_text(json, "file", frame->file);
  if (frame->line) sd_json_set_integer(json, "line", frame->line);
  sd_json_set_text(json, "module", frame->module);
  if (frame->offset) sd_json_set_integer(json, "offset", (int64_t)frame->offset);
  if (frame->inlined) sd_json_set(json, "inlined", json_true());
  if (frame->python) sd_json_set(json, "python", json_true());
  if (frame->line_hash) sd_json_set_integer(json, "line_hash", frame->line_hash);
  return json;
}

json_t *sd_stack_to_json(const sd_stack *stack) {
  json_t *json = sd_must(json_object());
  sd_json_set_integer(json, "pid", stack->pid);
  sd_json_set_integer(json, "tid", stack->tid);
  sd_json_set_text(json, "title", stack->title);
  json_t *frames = sd_json_set(json, "frames", json_array());
  SD_EACH(frame, &stack->frames) sd_json_append(frames, frame_to_json(frame));
  return json;
}

sd_stack sd_stack_from_json(const json_t *json) {
  sd_stack stack = {.pid = (pid_t)sd_json_integer(json, "pid"),
                    .tid = (pid_t)sd_json_integer(json, "tid"),
                    .title = sd_copy_text(sd_json_text(json, "title"))};
  const json_t *frames = json_object_get(json, "frames");
  for (size_t i = 0; i < json_array_size(frames); i++) {
    const json_t *frame = json_array_get(frames, i);
    *SD_PUSH(&stack.frames) =
        (sd_frame){.function = sd_copy_text(sd_json_text(frame, "function")),
                   .file = sd_copy_text(sd_json_text(frame, "file")),
                   .line = (int)sd_json_integer(frame, "line"),
                   .module = sd_copy_text(sd_json_text(frame, "module")),
                   .offset = (uint64_t)sd_json_integer(frame, "offset"),
                   .inlined = sd_json_flag(frame, "inlined"),
                   .python = sd_json_flag(frame, "python"),
                   .line_hash = (uint32_t)sd_json_integer(frame, "line_hash")};
  }
  return stack;
}
