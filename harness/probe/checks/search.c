// --time: one sequence after another, going on after each failure.
#include <inttypes.h>
#include <math.h>

#include "base/ci_log.h"
#include "base/text.h"
#include "probe/checks/causes.h"
#include "probe/checks/checks.h"
#include "report/wording.h"

// How long past --time a new cause may be shrunk.
static const double OVERTIME_S = 60;
static const double STATUS_GAP_MIN_S = 10, STATUS_LINES = 50;
// For which a finding's command runs its steps, since a race may need many tries.
#define REPEAT_OPTIONS " --time 5s"

typedef struct search {
  sd_probe *probe;
  uint64_t seed, random;
  int64_t start_ns;
  sd_deadline end;
  size_t sequence_count, step_count, failure_count;
  size_t passed_in_a_row;
  sd_probe_causes causes;
} search;

static void search_free(search *self) { sd_probe_causes_free(&self->causes); }

static void say(const char *text) {
  SD_AUTO_BUFFER line = {0};
  sd_buffer_printf(&line, "probe: ");
  sd_append_printable(&line, sd_bytes_of(text), false);
  sd_buffer_printf(&line, "\n");
  sd_log(sd_buffer_text(&line));
}

// The caller frees it.
static char *describe_progress(const search *self) {
  SD_AUTO_FREE char *spent = sd_describe_seconds(sd_seconds_since(self->start_ns));
  SD_AUTO_FREE char *given = sd_describe_seconds(self->probe->settings->time_s);
  SD_AUTO_FREE char *source =
      self->probe->settings->steps ? sd_format("--steps") : sd_format("seed %" PRIu64, self->seed);
  return sd_format("%zu sequence%s from %s in %s of %s; %zu failed, with %zu cause%s",
                   self->sequence_count, sd_plural(self->sequence_count), source, spent, given,
                   self->failure_count, self->causes.count, sd_plural(self->causes.count));
}

// In a whole night, a loaded machine may keep a sound server from answering in time.
static bool was_only_late(sd_probe *probe, const sd_finding *finding) {
  return strcmp(finding->kind, "no-recovery") == 0 && !probe->now.server_is_stuck &&
         sd_probe_check_service(probe, &(sd_error){0}) == SD_OK;
}

// Its steps are no way to see it again, but the whole search may be.
static void describe_one_off(const search *self, sd_finding *finding, bool was_late) {
  sd_probe *probe = self->probe;
  sd_set_text(&probe->now.repeat_options, " --seed %" PRIu64 " --time %.0fs", self->seed,
              2 * sd_seconds_since(self->start_ns) + OVERTIME_S);
  sd_probe_claim(probe, finding);
  sd_strings_add(&finding->seen, "the same steps did not fail in this way again%s",
                 probe->settings->start ? " on a restarted server" : "");
  if (was_late) {
    finding->level = SD_LEVEL_WARNING;
    finding->certainty = SD_SUSPECTED;
    sd_strings_add(&finding->seen, "the server served a later client without a restart");
    sd_set_text(&finding->advice, "If the machine was busy at the time, raise --recovery.");
  } else {
    sd_strings_add(&finding->inferred,
                   "it depends on timing, or on the %zu sequence%s that the server had passed",
                   self->passed_in_a_row, sd_plural(self->passed_in_a_row));
    sd_set_text(&finding->advice, "Look for something that runs out, with --only soak and --start; "
                                  "or repeat this with the server under `shakedown memcheck`.");
  }
}

static sd_status shrink(const search *self, sd_sequence_failure *failure, sd_error *err) {
  sd_probe *probe = self->probe;
  size_t length = failure->steps.count;
  const sd_probe_cause *known = sd_probe_causes_find(&self->causes, failure);
  bool is_known_error = known && known->example.finding->level == SD_LEVEL_ERROR;
  if (is_known_error && sd_deadline_passed(self->end)) return SD_OK;
  bool was_late = !is_known_error && was_only_late(probe, failure->finding);
  double overtime_s = is_known_error ? 0 : OVERTIME_S;
  sd_deadline deadline = sd_deadline_after(self->start_ns, probe->settings->time_s + overtime_s);
  sd_status status = sd_probe_shrink(probe, failure, deadline, err);
  sd_probe_name_steps(probe, failure, REPEAT_OPTIONS);
  sd_strings_add(&failure->finding->seen, "sequence %zu of seed %" PRIu64 " failed at step %zu%s",
                 self->sequence_count, self->seed, length,
                 failure->has_recurred ? "; this is what was left after shrinking" : "");
  if (status == SD_OK && !failure->has_recurred) describe_one_off(self, failure->finding, was_late);
  return status;
}

// The failure is kept even if the search cannot go on.
static sd_status examine(search *self, sd_sequence_failure *failure, sd_error *err) {
  sd_status status = SD_OK;
  if (self->probe->settings->steps) sd_probe_name_steps(self->probe, failure, REPEAT_OPTIONS);
  else status = shrink(self, failure, err);
  if (!sd_probe_causes_find(&self->causes, failure)) {
    SD_AUTO_FREE char *news =
        sd_format("found %s: %s", failure->finding->kind, failure->finding->summary);
    say(news);
  }
  sd_probe_causes_add(&self->causes, failure);
  self->failure_count++;
  self->passed_in_a_row = 0;
  if (status == SD_OK && self->causes.count == SD_PROBE_CAUSES_MAX)
    return sd_fail(err, SD_LIMIT, "it has found %d causes, which is its limit\n  Fix some of them",
                   SD_PROBE_CAUSES_MAX);
  return status;
}

static sd_status next_sequence(search *self, sd_probe_steps *out, sd_error *err) {
  const char *given = self->probe->settings->steps;
  if (given) return sd_probe_steps_parse(given, out, err);
  sd_probe_steps steps = sd_probe_steps_generate_varied(&self->random);
  *out = sd_probe_causes_avoid(&self->causes, &steps);
  sd_probe_steps_close(out);
  return SD_OK;
}

static sd_status run_sequences(search *self, sd_error *err) {
  const sd_probe_settings *settings = self->probe->settings;
  sd_deadline next_status = sd_deadline_in(STATUS_GAP_MIN_S);
  do {
    SD_AUTO_SEQUENCE_FAILURE failure = {0};
    SD_TRY(next_sequence(self, &failure.steps, err));
    SD_TRY(sd_probe_try_steps(self->probe, &failure, err));
    self->sequence_count++;
    self->step_count += failure.steps.count;
    if (failure.finding) SD_TRY(examine(self, &failure, err));
    else self->passed_in_a_row++;
    if (settings->steps && self->failure_count) break;
    if (!sd_deadline_passed(next_status)) continue;
    next_status = sd_deadline_in(fmax(STATUS_GAP_MIN_S, settings->time_s / STATUS_LINES));
    SD_AUTO_FREE char *progress = describe_progress(self);
    say(progress);
  } while (!sd_deadline_passed(self->end));
  return SD_OK;
}

static void conclude(search *self) {
  sd_report *report = self->probe->report;
  SD_AUTO_FREE char *progress = describe_progress(self);
  sd_strings_add(&report->notes, "%s", progress);
  json_t *figures = sd_json_set(report->details, "sequences", json_object());
  sd_json_set_integer(figures, "seed", (int64_t)self->seed);
  sd_json_set_integer(figures, "count", (int64_t)self->sequence_count);
  sd_json_set_integer(figures, "steps", (int64_t)self->step_count);
  sd_json_set_integer(figures, "failed", (int64_t)self->failure_count);
  sd_probe_causes_publish(&self->causes, report);
}

sd_status sd_search_sequences(sd_probe *probe, sd_error *err) {
  const sd_probe_settings *settings = probe->settings;
  uint64_t seed =
      settings->has_seed ? settings->seed : sd_random_next(&probe->pattern_seed) % INT32_MAX;
  SD_CLEANUP(search_free)
  search self = {probe, seed, seed, sd_now_ns(), sd_deadline_in(settings->time_s)};
  sd_status status = run_sequences(&self, err);
  conclude(&self);
  // The last sequence has proved recovery, or its failure is in the report.
  probe->now.recovered = true;
  return status == SD_INTERRUPTED ? sd_fail(err, status, "it was interrupted") : status;
}
