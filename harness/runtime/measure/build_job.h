// build_job.h: the registered functions that a builder's workers run.
#pragma once

#include "base/error.h"

// Takes the name of a compile function, a source, an array of defines, the compiler as an array,
// and a folder. Returns the artifact.
#define MRT_BUILD_JOB "mrt.builder.build"

// Compile functions, as builder.h describes them.
#define MRT_COMPILE_C "mrt.builder.compile_c"
#define MRT_COMPILE_ON_DEVICE "mrt.builder.keep_source"

SD_MUST_USE sd_status mrt_register_build_jobs(sd_error *err);
