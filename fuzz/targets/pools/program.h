// program.h: making, using and discarding pools and jobs in any order. The targets differ in where
// the workers live.
#pragma once

#include "fuzz/support/target.h"
#include "runtime/workers/pool.h"

typedef struct pool_backend {
  // Changes the default options as the input says, and tells that step.
  void (*choose)(mrt_worker_pool_options *options, sd_fuzz_input *input);
  // Called in a job: ends its worker.
  void (*crash)(void);
} pool_backend;

void register_pool_jobs(const pool_backend *chosen);
void run_pool_program(sd_fuzz_input *input);
