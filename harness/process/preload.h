// preload.h: loading one of our libraries into a job, through its "NAME=value" settings.
#pragma once

#include "base/file.h"
#include "base/memory.h"

// A path by which the job can load libexec/shakedown/NAME. *library_fd, which starts as -1, is the
// caller's to close once the job has ended.
SD_MUST_USE sd_status sd_loadable_path(const char *name, char out[PATH_MAX], int *library_fd,
                                       sd_error *err);

// Puts the item first in a list such as LD_PRELOAD: that of the settings, or else our own.
void sd_put_first(sd_strings *settings, const char *name, const char *item);
