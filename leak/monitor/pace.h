// pace.h: when to sample. Every early trial is sampled and later ones ever more thinly, so the
// number of samples grows with the logarithm of the run. It reads no clock.
#pragma once

#include <stdbool.h>
#include <stdint.h>

// Zero is the start of a run.
typedef struct sd_pace {
  uint64_t due_trial; // the next sample is taken at this mark or the first after it
  uint64_t marked_samples;
  double due_seconds; // of the next sample by the clock
  uint64_t random;
} sd_pace;

// Whether the program has been kept waiting for more than its share of the run.
bool sd_pace_is_over_budget(double waited_seconds, double seconds);
// The gaps widen with the trials since `start`.
void sd_pace_after_mark_sample(sd_pace *pace, uint64_t trials, uint64_t start, bool over_budget);
// After any sample. With marks, the clock is only a stand-in until enough of them have come.
void sd_pace_after_sample(sd_pace *pace, double seconds, double sample_seconds);
