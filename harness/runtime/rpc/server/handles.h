// handles.h: the objects that a session has handed to its client. A handle is a number that the
// session never issues twice, so a stale or invented one is refused and never dereferenced.
#pragma once

#include "base/bytes.h"
#include "runtime/object/object.h"

// Zero is an empty table.
typedef struct mrt_handles {
  sd_buffer slots;
  size_t first_free; // one more than its index; 0 for none
  uint64_t issued;
} mrt_handles;

// Retains `object`.
SD_MUST_USE sd_status mrt_handles_add(mrt_handles *handles, void *object, uint64_t *handle,
                                      sd_error *err);
// The object, borrowed. NULL, with `err` filled in, unless the handle is live and its object is a
// `type` (NULL for any).
void *mrt_handles_find(const mrt_handles *handles, uint64_t handle, const mrt_type *type,
                       sd_error *err);
// The handle of `object`, or 0.
uint64_t mrt_handles_search(const mrt_handles *handles, const void *object);
// Releases the object of a handle that was found.
void mrt_handles_remove(mrt_handles *handles, uint64_t handle);
void mrt_handles_clear(mrt_handles *handles);
