// operations.h: launching and resetting a pool under the schedule.
#pragma once

#include "fuzz/targets/pool/schedule.h"

typedef struct world {
  mrt_pool *pool;
  int threads; // what a launch of 0 tasks should get
  int forks;
} world;

void launch(void *state, sd_fuzz_input *input);
void reset(void *state, sd_fuzz_input *input);

// Makes a pool, runs the program on it, and frees it.
void run_on_pool(const sd_fuzz_program *program, sd_fuzz_input *input);
