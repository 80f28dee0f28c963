// search.h: builds and measures a problem's candidates, batch by batch.
#pragma once

#include "runtime/measure/builder.h"
#include "runtime/measure/tuning/problem.h"

enum { MRT_SEARCH_TRIALS_MAX = 100000 };

typedef struct mrt_search_options {
  mrt_builder_options builder;
  mrt_runner_options runner; // but for its arguments, which are the problem's
  size_t trials_max;         // a larger space is sampled; 0 for all of it
  uint64_t seed;
  size_t batch_size;
  // Builds the next batch while this one is measured. Only for a device on another machine, whose
  // times the compilers cannot disturb.
  bool overlap;
  mrt_progress progress; // required
} mrt_search_options;

// Start from zero. The progress function may read it.
typedef struct mrt_search {
  char device_name[128]; // a driver's or server's text; "" until the device has answered
  mrt_trial *trials;     // each owns its defines
  size_t count;
} mrt_search;

void mrt_search_free(mrt_search *search);
#define MRT_AUTO_SEARCH SD_CLEANUP(mrt_search_free) mrt_search

// Blocks until every trial has its outcome. Where the problem does not say what an output must
// hold, its first candidate is run beforehand and decides. After a failure, *out keeps what was
// measured.
SD_MUST_USE sd_status mrt_search_run(mrt_problem *problem, const mrt_search_options *options,
                                     mrt_search *out, sd_error *err);
