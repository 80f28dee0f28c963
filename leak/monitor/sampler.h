// sampler.h: takes a census's samples when they are due, at marks and by the clock.
#pragma once

#include "leak/census.h"
#include "leak/monitor/pace.h"

typedef struct sd_sampler {
  sd_census *census;
  uint64_t trials;
  sd_pace pace;
  int64_t start_ns;
  double sampling_s;           // spent on samples for which the job waits
  char *phase, *phase_at_mark; // now, and at the last mark
  uint64_t phase_start;        // the trials before those that ended in `phase_at_mark`
  uint64_t phase_samples;      // taken because a phase ended
  bool phases_mixed;           // since the last sample
} sd_sampler;

SD_MUST_USE sd_status sd_sampler_open(sd_sampler *sampler, bool preload, sd_error *err);
// Accepts a zeroed one.
void sd_sampler_close(sd_sampler *sampler);

// Samples if `by_clock` and the clock says so, and returns when to call again.
sd_deadline sd_sampler_tick(sd_sampler *sampler, bool by_clock);
// Samples if these marks reach the next trial that is due, and the tree is `alive`.
void sd_sampler_add_marks(sd_sampler *sampler, uint64_t marks, bool alive);
// The phase that the job is in, or NULL. It is copied.
void sd_sampler_set_phase(sd_sampler *sampler, const char *phase);
// That phase is about to end. Samples if that is affordable, so that its growth is its own.
void sd_sampler_leave_phase(sd_sampler *sampler, bool alive);

uint64_t sd_sampler_trials_until_due(const sd_sampler *sampler);
bool sd_sampler_is_over_budget(const sd_sampler *sampler);
