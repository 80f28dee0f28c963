// loaded.h: what the loaders of each device share with the table of modules. Private to this
// folder.
#pragma once

#include "runtime/kernel/load.h"

// The base of every module in the table.
typedef struct mrt_loaded_module {
  mrt_module module;
  DLDevice device;
  uint64_t path_hash, content_hash;
  struct mrt_loaded_module *prev, *next;
} mrt_loaded_module;
extern const mrt_type mrt_loaded_module_type;

// A file and what has been read from it.
typedef struct mrt_artifact {
  const char *path; // absolute
  sd_bytes content;
} mrt_artifact;

// The device has been checked. On success the caller owns one reference in *out.
typedef sd_status mrt_loader(mrt_artifact artifact, DLDevice device, mrt_loaded_module **out,
                             sd_error *err);
mrt_loader mrt_library_load;
mrt_loader mrt_opencl_program_load;
