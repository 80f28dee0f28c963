// failure.h: an error as an object that remembers where it happened, and with what. Use each of
// these from one thread at a time.
#pragma once

#include "runtime/object/containers.h"

typedef struct mrt_failure mrt_failure;

// One level of work in progress, which owns its variables.
typedef struct mrt_frame {
  mrt_object object;
  struct mrt_frame *caller; // owned; NULL for the outermost
  mrt_array *variables;
  mrt_failure *caught; // owned
  char activity[128];  // "timing tile-8"
} mrt_frame;
extern const mrt_type mrt_frame_type;

// It keeps its frame alive, and so that frame's callers and all their variables.
struct mrt_failure {
  mrt_object object;
  mrt_frame *frame;
  sd_error error;
};
extern const mrt_type mrt_failure_type;

// Retains `caller`, which may be NULL. On success the caller owns one reference in *out.
SD_MUST_USE sd_status mrt_frame_new(mrt_frame *caller, mrt_frame **out, sd_error *err,
                                    const char *format, ...) SD_PRINTF(4, 5);

// Stores in `frame` the failure of `raised_in`, in place of any earlier one. If `frame` is among
// its callers they now own each other, until mrt_frame_forget.
SD_MUST_USE sd_status mrt_frame_catch(mrt_frame *frame, mrt_frame *raised_in, const sd_error *error,
                                      sd_error *err);
void mrt_frame_forget(mrt_frame *frame);

// The error, followed by a line for each frame with its activity and its variables.
void mrt_failure_describe(const mrt_failure *failure, sd_error *out);
