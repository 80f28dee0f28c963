// Generated sequences, and shrinking the one that fails.
#include <inttypes.h>

#include "probe/checks/checks.h"
#include "probe/checks/steps.h"
#include "probe/startup.h"

enum { SEQUENCE_COUNT = 20, SEQUENCE_LENGTH = 30, ATTEMPTS_MAX = 100 };

typedef struct shrinker {
  sd_probe *probe;
  sd_probe_steps steps; // the shortest that fail
  sd_finding *finding;  // theirs
  size_t attempts;
  bool needs_revival;
  bool is_stuck; // the server is dead for good, or we were interrupted
} shrinker;

static sd_probe_steps without(const sd_probe_steps *steps, size_t from, size_t count) {
  sd_probe_steps rest = {0};
  for (size_t i = 0; i < steps->count; i++)
    if (i < from || i >= from + count) rest.items[rest.count++] = steps->items[i];
  return rest;
}

// Keeps the candidate if it fails in the same way.
static bool try_shorter(shrinker *self, sd_probe_steps candidate) {
  sd_probe *probe = self->probe;
  sd_error err;
  self->attempts++;
  sd_status status = self->needs_revival ? sd_probe_revive(probe, &err) : SD_OK;
  self->is_stuck = status != SD_OK;
  if (self->is_stuck) return false;
  status = sd_probe_steps_run(probe, &candidate, &err);
  self->needs_revival = status != SD_OK;
  SD_AUTO(sd_finding) *finding = SD_MOVE(probe->now.finding);
  self->is_stuck = status != SD_OK && !finding;
  if (!finding || strcmp(finding->kind, self->finding->kind) != 0) return false;
  sd_finding_free(self->finding);
  self->finding = SD_MOVE(finding);
  self->steps = candidate;
  return true;
}

static bool can_go_on(const shrinker *self) {
  return !self->is_stuck && self->attempts < ATTEMPTS_MAX && self->steps.count > 1;
}

// Drops ever smaller runs of steps. The first try keeps only the last step, which is often enough,
// and each failing try costs a restart.
static void shrink(shrinker *self) {
  for (size_t run = self->steps.count - 1; run > 0; run = run == 1 ? 0 : (run + 1) / 2) {
    for (size_t from = 0; from + run <= self->steps.count && can_go_on(self);) {
      bool is_shorter =
          run < self->steps.count && try_shorter(self, without(&self->steps, from, run));
      if (!is_shorter) from += run;
    }
  }
}

static void describe(sd_probe *probe, const sd_probe_steps *steps) {
  SD_AUTO_FREE char *text = sd_probe_steps_format(steps);
  sd_set_text(&probe->now.repeat_options, " --steps %s", text);
  sd_probe_claim(probe, probe->now.finding);
  sd_fingerprint_add(probe->now.finding, text);
  sd_json_set_text(probe->now.finding->details, "steps", text);
}

static void shrink_and_describe(sd_probe *probe, const sd_probe_steps *steps, size_t number) {
  shrinker self = {probe, *steps, SD_MOVE(probe->now.finding), .needs_revival = true};
  shrink(&self);
  probe->now.finding = self.finding;
  describe(probe, &self.steps);
  sd_strings_add(&self.finding->seen, "sequence %zu of seed %" PRIu64 " failed at step %zu; %s",
                 number, probe->settings->seed, steps->count,
                 self.is_stuck && !probe->settings->start
                     ? "shrinking it further needs --start"
                     : "this is what was left after shrinking");
}

sd_status sd_check_sequences(sd_probe *probe, sd_error *err) {
  sd_probe_steps steps;
  if (probe->settings->steps) {
    SD_TRY(sd_probe_steps_parse(probe->settings->steps, &steps, err));
    sd_status status = sd_probe_steps_run(probe, &steps, err);
    if (probe->now.finding) describe(probe, &steps);
    return status;
  }
  uint64_t state = probe->settings->seed;
  for (size_t number = 1; number <= SEQUENCE_COUNT; number++) {
    steps = sd_probe_steps_generate(&state, SEQUENCE_LENGTH);
    sd_status status = sd_probe_steps_run(probe, &steps, err);
    if (probe->now.finding) shrink_and_describe(probe, &steps, number);
    SD_TRY(status);
  }
  return SD_OK;
}
