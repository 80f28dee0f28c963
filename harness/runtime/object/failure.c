#include "runtime/object/failure.h"

#include "runtime/object/tensor.h"

#include <stdarg.h>
#include <stdio.h>

static void frame_destroy(mrt_object *object) {
  mrt_frame *frame = (mrt_frame *)object;
  mrt_release(frame->caught);
  mrt_release(frame->variables);
  mrt_release(frame->caller);
}

static void failure_destroy(mrt_object *object) { mrt_release(((mrt_failure *)object)->frame); }

const mrt_type mrt_frame_type = {.name = "frame", .destroy = frame_destroy};
const mrt_type mrt_failure_type = {.name = "failure", .destroy = failure_destroy};

sd_status mrt_frame_new(mrt_frame *caller, mrt_frame **out, sd_error *err, const char *format,
                        ...) {
  *out = NULL;
  MRT_AUTO mrt_frame *frame = mrt_object_new(&mrt_frame_type, sizeof *frame);
  if (frame) frame->variables = mrt_array_new();
  if (!frame || !frame->variables) return sd_fail(err, SD_NO_MEMORY, "out of memory for a frame");
  frame->caller = mrt_retain(caller);
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(frame->activity, sizeof frame->activity, format, arguments);
  va_end(arguments);
  *out = SD_MOVE(frame);
  return SD_OK;
}

void mrt_frame_forget(mrt_frame *frame) { mrt_release(SD_MOVE(frame->caught)); }

sd_status mrt_frame_catch(mrt_frame *frame, mrt_frame *raised_in, const sd_error *error,
                          sd_error *err) {
  mrt_failure *failure = mrt_object_new(&mrt_failure_type, sizeof *failure);
  if (!failure) return sd_fail(err, SD_NO_MEMORY, "out of memory saving an error");
  failure->frame = mrt_retain(raised_in);
  failure->error = *error;
  mrt_frame_forget(frame);
  frame->caught = failure;
  return SD_OK;
}

static void append(sd_error *out, const char *separator, const char *text) {
  size_t used = strlen(out->message);
  snprintf(out->message + used, sizeof out->message - used, "%s%s", separator, text);
}

void mrt_failure_describe(const mrt_failure *failure, sd_error *out) {
  *out = failure->error;
  for (const mrt_frame *frame = failure->frame; frame; frame = frame->caller) {
    append(out, "\n  while ", frame->activity);
    for (size_t i = 0; i < frame->variables->count; i++) {
      mrt_value value = frame->variables->items[i];
      const mrt_tensor *tensor = MRT_VALUE_AS(mrt_tensor, value);
      char layout[128];
      if (tensor) mrt_layout_format(mrt_tensor_layout(tensor), layout, sizeof layout);
      append(out, i == 0 ? " with " : ", ", tensor ? layout : mrt_value_type_name(value));
    }
  }
}
