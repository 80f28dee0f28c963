// scratch.h: this run's temporary folder. It is removed however the process ends, SIGKILL included:
// a small child process waits for that.
#pragma once

#include "base/file.h"

// Makes a new folder, whose name starts with `prefix`, inside the scratch folder.
SD_MUST_USE sd_status sd_scratch_dir(const char *prefix, char out[PATH_MAX], sd_error *err);

// The folder stays until every copy of this descriptor is closed. -1 before the folder is made.
int sd_scratch_hold_fd(void);
