// run_job.h: the registered functions that a runner's workers run, and what they take and return.
#pragma once

#include "base/error.h"

// Takes an mrt_run_settings as bytes, a folder, an artifact, the entry's name, an array of
// arguments and an array of outputs. Fails with SD_INVALID if, and only if, the artifact is unfit.
#define MRT_RUN_JOB "mrt.runner.run"

// An argument is an array of its type, its shape as bytes, and its content or null.
enum { MRT_ARGUMENT_DTYPE, MRT_ARGUMENT_SHAPE, MRT_ARGUMENT_DATA, MRT_ARGUMENT_FIELDS };
// An output is an array of an argument's position and its expected content or null.
enum { MRT_OUTPUT_POSITION, MRT_OUTPUT_EXPECTED, MRT_OUTPUT_FIELDS };
// The result is an array of the samples and of an array of the outputs that were not expected.
enum { MRT_RUN_SAMPLES, MRT_RUN_OUTPUTS, MRT_RUN_FIELDS };

// Takes the settings, and returns a string.
#define MRT_DEVICE_NAME_JOB "mrt.runner.device_name"

SD_MUST_USE sd_status mrt_register_run_jobs(sd_error *err);
