// steps.h: sequences of ordinary operations and interruptions. Any sequence is valid, since a step
// that lacks what it needs does nothing; that is what lets a failing one be shrunk.
#pragma once

#include "probe/run.h"

typedef struct sd_step {
  size_t operation;
  size_t slot; // which tensor or file
} sd_step;

enum { SD_STEPS_MAX = 256 };
typedef struct sd_steps {
  sd_step items[SD_STEPS_MAX];
  size_t count;
} sd_steps;

// `state` is that of sd_random_next.
sd_steps sd_steps_generate(uint64_t *state, size_t count);
// "write:1,read:1,close". The caller frees it.
char *sd_steps_format(const sd_steps *steps);
SD_MUST_USE sd_status sd_steps_parse(const char *text, sd_steps *out, sd_error *err);

// Blocks. Recovery is proved after each interruption and at the end. A failure of the server's
// gives the check its finding, and cuts `steps` short after the one that failed.
SD_MUST_USE sd_status sd_steps_run(sd_probe *probe, sd_steps *steps, sd_error *err);
