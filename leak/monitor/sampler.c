#include "leak/monitor/sampler.h"

#include <math.h>

#include "leak/census/hold.h"

static const double TENDING_INTERVAL_S = 0.05;

sd_status sd_sampler_open(sd_sampler *sampler, bool preload, sd_error *err) {
  *sampler = (sd_sampler){.start_ns = sd_now_ns()};
  sd_pace_after_sample(&sampler->pace, 0, 0);
  return sd_census_open(preload, &sampler->census, err);
}

void sd_sampler_close(sd_sampler *sampler) { sd_census_close(sampler->census); }

bool sd_sampler_is_over_budget(const sd_sampler *sampler) {
  return sd_pace_is_over_budget(fmax(sd_hold_seconds_waited(sampler->census), sampler->sampling_s),
                                sd_seconds_since(sampler->start_ns));
}

static void sample(sd_sampler *sampler, bool at_mark) {
  int64_t began_ns = sd_now_ns();
  (at_mark ? sd_census_sample : sd_census_sample_by_time)(sampler->census, sampler->trials);
  double took_s = sd_seconds_since(began_ns);
  if (at_mark) {
    sampler->sampling_s += took_s;
    sd_pace_after_mark_sample(&sampler->pace, sampler->trials, sd_sampler_is_over_budget(sampler));
  }
  sd_pace_after_sample(&sampler->pace, sd_seconds_since(sampler->start_ns), took_s);
}

sd_deadline sd_sampler_tick(sd_sampler *sampler) {
  if (sd_seconds_since(sampler->start_ns) >= sampler->pace.due_seconds) sample(sampler, false);
  sd_census_tend(sampler->census);
  return sd_deadline_min(sd_deadline_after(sampler->start_ns, sampler->pace.due_seconds),
                         sd_deadline_in(TENDING_INTERVAL_S));
}

void sd_sampler_add_marks(sd_sampler *sampler, uint64_t marks, bool alive) {
  sampler->trials += marks;
  if (marks && alive && sampler->trials >= sampler->pace.due_trial) sample(sampler, true);
}

uint64_t sd_sampler_trials_until_due(const sd_sampler *sampler) {
  return sampler->pace.due_trial > sampler->trials ? sampler->pace.due_trial - sampler->trials : 1;
}
