#include "process/stack.h"

#include <fnmatch.h>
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

static bool matches_any(const char *text, const char *const *patterns) {
  for (; text && *patterns; patterns++)
    if (fnmatch(*patterns, text, 0) == 0) return true;
  return false;
}

bool sd_frame_is_own_code(const sd_frame *frame) {
  static const char *const system_modules[] = {
      "libc.so*", "libc-[0-9]*", "libpthread*", "ld-linux*",   "libm.so*",     "libstdc++*",
      "libc++*",  "libgcc_s*",   "libgomp*",    "libomp*",     "libffi*",      "libpython*",
      "python",   "python[23]*", "vgpreload_*", "lib?san.so*", "libubsan.so*", "libclang_rt*",
      "\\[vdso*", "linux-vdso*", NULL};
  static const char *const system_paths[] = {"/usr/include/*",   "*/include/c++/*",
                                             "*/lib-dynload/*",  "*/compiler-rt/*",
                                             "*/libsanitizer/*", NULL};
  static const char *const python_library[] = {"*/lib/python[23]*", "*/lib64/python[23]*",
                                               "<frozen *", NULL};
  static const char *const python_packages[] = {"*/site-packages/*", "*/dist-packages/*", NULL};
  static const char *const checker_functions[] = {"__interceptor_*", "__?san*", "__ubsan*",
                                                  "__sanitizer*", NULL};
  if (frame->python)
    return !matches_any(frame->file, python_library) || matches_any(frame->file, python_packages);
  if (frame->module && matches_any(sd_base_name(frame->module), system_modules)) return false;
  return !matches_any(frame->module, system_paths) && !matches_any(frame->file, system_paths) &&
         !matches_any(frame->function, checker_functions);
}

const sd_frame *sd_stack_own_frame(const sd_stack *stack) {
  SD_EACH(frame, &stack->frames) {
    if (frame->function && sd_frame_is_own_code(frame)) return frame;
  }
  return stack->frames.count ? stack->frames.items : NULL;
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
    *SD_PUSH(&stack.frames) = (sd_frame){.function = sd_copy_text(sd_json_text(frame, "function")),
                                         .file = sd_copy_text(sd_json_text(frame, "file")),
                                         .line = (int)sd_json_integer(frame, "line"),
                                         .module = sd_copy_text(sd_json_text(frame, "module")),
                                         .offset = (uint64_t)sd_json_integer(frame, "offset"),
                                         .inlined = sd_json_flag(frame, "inlined"),
                                         .python = sd_json_flag(frame, "python")};
  }
  return stack;
}
