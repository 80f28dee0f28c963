// devices.h: loading the libraries that watch a device's driver into a job.
#pragma once

#include "watch/monitor.h"

// These add to the job's "NAME=value" settings. *library_fd, which starts as -1, is the caller's to
// close once the job has ended.
SD_MUST_USE sd_status sd_preload_cuda(sd_strings *environment, int *library_fd, sd_error *err);
sd_status sd_add_opencl_layer(sd_strings *environment, int *library_fd, sd_error *err);
