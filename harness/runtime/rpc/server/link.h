// link.h: makes a loadable library of what TVM's compiler exports.
#pragma once

#include "base/deadline.h"
#include "base/file.h"

// Links a .o, or a .tar of object files, into `path` plus ".so", and stores that in `out`. Any
// other path is its own result. Runs tar and the C compiler ($CC, else cc), for two minutes at
// most.
SD_MUST_USE sd_status mrt_link_library(const char *path, sd_deadline deadline, char out[PATH_MAX],
                                       sd_error *err);

bool mrt_has_extension(const char *path, const char *extension);
