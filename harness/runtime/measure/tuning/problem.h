// problem.h: what a search tunes: a kernel's source, its parameters and its arguments.
#pragma once

#include "runtime/measure/runner.h"
#include "runtime/measure/tuning/space.h"

enum { MRT_MATMUL_SIZE_MAX = 2048 };

// Start from zero. Its arguments point into it, so it must not move.
typedef struct mrt_problem {
  sd_buffer source;
  const char *entry; // borrowed; NULL for "main"
  mrt_space space;
  mrt_argument arguments[MRT_ARGUMENTS_MAX];
  size_t argument_count;
  double operations; // floating-point operations in one call, or 0 if that is not known
  int64_t shapes[MRT_ARGUMENTS_MAX][MRT_DIMENSIONS_MAX];
  mrt_array *expected; // owns what the arguments' `expected` point to
} mrt_problem;

void mrt_problem_free(mrt_problem *problem);
#define MRT_AUTO_PROBLEM SD_CLEANUP(mrt_problem_free) mrt_problem

// Adds a randomly filled argument, from "float32[64,64]"; "out:" in front makes it an output.
SD_MUST_USE sd_status mrt_problem_add_argument(mrt_problem *problem, const char *text,
                                               sd_error *err);

// Says what the outputs must hold: a blob for each, in order. Retains `contents`.
SD_MUST_USE sd_status mrt_problem_expect(mrt_problem *problem, mrt_array *contents, sd_error *err);

// Whether there is an output whose content is not yet known.
bool mrt_problem_needs_reference(const mrt_problem *problem);

// Makes the problem of tiling a product of two square matrices, with the right answer worked out
// here.
SD_MUST_USE sd_status mrt_problem_matmul(mrt_problem *problem, DLDeviceType device_type, int size,
                                         sd_error *err);
