// candidates.h: what the workloads that build and measure have in common.
#pragma once

#include "base/options.h"
#include "runtime/measure/builder.h"
#include "runtime/measure/runner.h"

// Kernels over three vectors of floats. "main" adds the first two, times SCALE, into the third;
// "refuse" raises an error.
extern const char vector_kernels[];

// One worker, forked directly, and a compiler that is told to hurry.
mrt_builder_options quick_builder_options(void);
// Builds with those options, and fails unless every trial gets an artifact.
SD_MUST_USE sd_status build_all(mrt_trial *trials, size_t count, sd_error *err);

// The kernels' arguments: a predefined sparse vector, a random one, and the output. The workers are
// forked directly, and there is no supervisor.
mrt_runner_options vector_runner_options(void);

// Fails unless the trial ended as `wanted`.
SD_MUST_USE sd_status expect_outcome(const mrt_trial *trial, mrt_outcome wanted, sd_error *err);

// For `shakedown isolation`: builds the trials, which are named after their entries, measures them
// in one batch or just the one that --only names, and prints a line for each.
extern const sd_option batch_options[];
SD_MUST_USE sd_status measure_batch(const sd_arguments *arguments,
                                    const mrt_runner_options *options, mrt_trial *trials,
                                    size_t count, sd_error *err);
