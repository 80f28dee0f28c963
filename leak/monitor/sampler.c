#include "leak/monitor/sampler.h"

#include <math.h>

#include "leak/census/hold.h"

static const double TENDING_INTERVAL_S = 0.05;
// After so many samples, nothing makes them denser again.
enum { SAMPLES_FOR_PROCESSES = 1 << 12, SAMPLES_FOR_PHASES = 1 << 17 };

sd_status sd_sampler_open(sd_sampler *sampler, bool preload, sd_error *err) {
  *sampler = (sd_sampler){.start_ns = sd_now_ns()};
  sd_pace_after_sample(&sampler->pace, 0, 0);
  return sd_census_open(preload, &sampler->census, err);
}

void sd_sampler_close(sd_sampler *sampler) {
  sd_census_close(sampler->census);
  free(sampler->phase);
  free(sampler->phase_at_mark);
}

bool sd_sampler_is_over_budget(const sd_sampler *sampler) {
  return sd_pace_is_over_budget(fmax(sd_hold_seconds_waited(sampler->census), sampler->sampling_s),
                                sd_seconds_since(sampler->start_ns));
}

// Samples are dense again for a new phase or a new kind of process, each of which is judged alone.
static uint64_t start_of_stage(const sd_sampler *sampler) {
  uint64_t samples = sampler->pace.marked_samples;
  uint64_t phase =
      sampler->phase_at_mark && samples < SAMPLES_FOR_PHASES ? sampler->phase_start : 0;
  uint64_t process =
      samples < SAMPLES_FOR_PROCESSES ? sd_census_latest_newcomer(sampler->census) : 0;
  return phase > process ? phase : process;
}

static void sample(sd_sampler *sampler, bool at_mark) {
  int64_t began_ns = sd_now_ns();
  sd_census_set_phase(sampler->census, sampler->phases_mixed ? NULL : sampler->phase);
  sampler->phases_mixed = false;
  (at_mark ? sd_census_sample : sd_census_sample_by_time)(sampler->census, sampler->trials);
  double took_s = sd_seconds_since(began_ns);
  if (at_mark) {
    sampler->sampling_s += took_s;
    sd_pace_after_mark_sample(&sampler->pace, sampler->trials, start_of_stage(sampler),
                              sd_sampler_is_over_budget(sampler));
  }
  sd_pace_after_sample(&sampler->pace, sd_seconds_since(sampler->start_ns), took_s);
}

sd_deadline sd_sampler_tick(sd_sampler *sampler, bool by_clock) {
  if (!by_clock) sampler->pace.due_seconds = INFINITY;
  if (sd_seconds_since(sampler->start_ns) >= sampler->pace.due_seconds) sample(sampler, false);
  sd_census_tend(sampler->census);
  return sd_deadline_min(sd_deadline_after(sampler->start_ns, sampler->pace.due_seconds),
                         sd_deadline_in(TENDING_INTERVAL_S));
}

static bool is_same_phase(const char *a, const char *b) {
  return a && b ? strcmp(a, b) == 0 : a == b;
}

static void keep_phase(char **kept, const char *phase) {
  if (is_same_phase(*kept, phase)) return;
  free(*kept);
  *kept = sd_copy_text(phase);
}

void sd_sampler_set_phase(sd_sampler *sampler, const char *phase) {
  keep_phase(&sampler->phase, phase);
}

void sd_sampler_leave_phase(sd_sampler *sampler, bool alive) {
  // The first are always taken, so that a short job gets the same answer on a busy machine.
  bool is_affordable =
      sampler->phase_samples < SAMPLES_FOR_PROCESSES / 8 ||
      (sampler->phase_samples < SAMPLES_FOR_PHASES && !sd_sampler_is_over_budget(sampler));
  if (!alive || !is_affordable) {
    sampler->phases_mixed = true;
    return;
  }
  int64_t began_ns = sd_now_ns();
  sample(sampler, false);
  sampler->sampling_s += sd_seconds_since(began_ns);
  sampler->phase_samples++;
}

void sd_sampler_add_marks(sd_sampler *sampler, uint64_t marks, bool alive) {
  if (marks && !is_same_phase(sampler->phase, sampler->phase_at_mark)) {
    keep_phase(&sampler->phase_at_mark, sampler->phase);
    sampler->phase_start = sampler->trials;
    if (sampler->pace.marked_samples < SAMPLES_FOR_PHASES) sampler->pace.due_trial = 0;
  }
  sampler->trials += marks;
  if (marks && alive && sampler->trials >= sampler->pace.due_trial) sample(sampler, true);
}

uint64_t sd_sampler_trials_until_due(const sd_sampler *sampler) {
  return sampler->pace.due_trial > sampler->trials ? sampler->pace.due_trial - sampler->trials : 1;
}
