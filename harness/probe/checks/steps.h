// steps.h: sequences of ordinary operations and interruptions. Any sequence is valid, since a step
// that lacks what it needs does nothing; that is what lets a failing one be shrunk.
#pragma once

#include "probe/run.h"

typedef struct sd_probe_step {
  size_t operation;
  size_t slot; // which tensor or file
} sd_probe_step;

enum { SD_PROBE_STEPS_MAX = 256 };
typedef struct sd_probe_steps {
  sd_probe_step items[SD_PROBE_STEPS_MAX];
  size_t count;
} sd_probe_steps;

// `state` is that of sd_random_next.
sd_probe_steps sd_probe_steps_generate(uint64_t *state, size_t count);
// The same with more operations, and a length and a mix of its own for each sequence.
sd_probe_steps sd_probe_steps_generate_varied(uint64_t *state);
// Adds `shutdown` if the last session is still open. Otherwise its client would die.
void sd_probe_steps_close(sd_probe_steps *steps);
// Whether the steps of `part` come in that order, with or without others between them.
bool sd_probe_steps_contain(const sd_probe_steps *steps, const sd_probe_steps *part);

// "write:1,read:1,die". The caller frees it.
char *sd_probe_steps_format(const sd_probe_steps *steps);
SD_MUST_USE sd_status sd_probe_steps_parse(const char *text, sd_probe_steps *out, sd_error *err);

// Blocks. Recovery is proved after each interruption and at the end. A failure of the server's
// gives the check its finding, and cuts `steps` short after the one that failed.
SD_MUST_USE sd_status sd_probe_steps_run(sd_probe *probe, sd_probe_steps *steps, sd_error *err);
