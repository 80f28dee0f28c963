// workdir.h: a session's private folder. It is made on first use and locked while in use, so that
// a later server can tell what a killed one left behind.
#pragma once

#include <dlpack/dlpack.h>

#include "base/file.h"
#include "runtime/object/object.h"

// An object, whose last release removes the folder.
typedef struct mrt_workdir {
  mrt_object object;
  uint64_t id;
  int lock;        // -1 until the folder is made
  DLDevice opencl; // the device on which OpenCL programs are loaded
  char *path;
} mrt_workdir;

// NULL when memory runs out.
mrt_workdir *mrt_workdir_new(uint64_t id);

// Where the folder of that id is, or would be.
SD_MUST_USE sd_status mrt_workdir_locate(uint64_t id, char out[PATH_MAX], sd_error *err);

// The path of a client's file; "" and "." are the folder. Refuses a name that leads anywhere else.
SD_MUST_USE sd_status mrt_workdir_file(mrt_workdir *workdir, const char *name, char out[PATH_MAX],
                                       sd_error *err);

// Removes this user's work folders that no process holds.
void mrt_workdir_sweep(void);
