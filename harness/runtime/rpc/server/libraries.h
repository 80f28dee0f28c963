// libraries.h: the libraries of --load-library: paths with colons between them, or NULL.
#pragma once

#include "base/error.h"

// Fails if one cannot be read. It runs none of their code, which belongs in a session's process.
SD_MUST_USE sd_status mrt_libraries_check(const char *list, sd_error *err);
// Loads each for the rest of the process, with its symbols visible to kernels.
SD_MUST_USE sd_status mrt_libraries_load(const char *list, sd_error *err);
