// shared_object.h: dlopen, made safe for files that a tuner keeps replacing. Private to this
// folder.
#pragma once

#include "runtime/kernel/loaded.h"

// Zero is closed.
typedef struct mrt_shared_object {
  void *handle; // for dlsym
  bool is_copy;
  int copy_fd; // kept open, so that no later copy is given the same name
} mrt_shared_object;

// Loads exactly the artifact's content, with every symbol resolved, even while an earlier file of
// that name is still loaded. Close *out whatever the status.
SD_MUST_USE sd_status mrt_shared_object_open(mrt_artifact artifact, mrt_shared_object *out,
                                             sd_error *err);
void mrt_shared_object_close(mrt_shared_object *object);
