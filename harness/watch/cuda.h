// cuda.h: loading the library that watches CUDA's driver into a job.
#pragma once

#include "watch/monitor.h"

// Adds to the job's "NAME=value" settings. *library_fd, which starts as -1, is the caller's to
// close once the job has ended.
SD_MUST_USE sd_status sd_preload_cuda(sd_strings *environment, int *library_fd, sd_error *err);
