#include "fuzz/triage/triage.h"

#include <math.h>

#include "base/sequence.h"
#include "fuzz/engine/engine.h"
#include "process/interrupt.h"

enum { RERUNS = 5, HANG_RERUNS = 2 };
// An operation and its operands are a few bytes that can only go together, from any offset.
enum { OPERATION_BYTES_MAX = 4 };
static const double minimise_budget_s = 8, hang_candidate_patience_s = 0.5;

void sd_triage_free(sd_triage *triage) {
  free(triage->finds_folder);
  free(triage->candidate_path);
  free(triage->reserve_path);
  sd_finds_free(&triage->finds);
  free(triage->signatures.items);
  *triage = (sd_triage){0};
}

// The examination of one failing input.
typedef struct examination {
  sd_triage *triage;
  const sd_failing_input *failing;
  const sd_run_setup *setup;
  sd_explanation explained;
  uint64_t signature; // of its failure; 0 until one is seen
  int failed, reruns;
} examination;

static void examination_free(examination *self) { sd_explanation_free(&self->explained); }

// *signature is 0 if the candidate passed.
static sd_status compare_run(const examination *self, double patience_s, uint64_t *signature,
                             sd_error *err) {
  SD_AUTO_ATTEMPT attempt = {0};
  SD_TRY(sd_attempt_run(self->setup, self->triage->candidate_path, SD_PURPOSE_COMPARE, patience_s,
                        &attempt, err));
  *signature = attempt.outcome == SD_PASSED ? 0 : sd_attempt_signature(&attempt);
  return SD_OK;
}

static sd_status rerun(examination *self, sd_error *err) {
  uint64_t signature;
  SD_TRY(compare_run(self, self->setup->conditions->input_timeout_s, &signature, err));
  self->reruns++;
  self->failed += signature != 0;
  if (!self->signature) self->signature = signature;
  return SD_OK;
}

static uint64_t hang_signature(void) {
  return sd_attempt_signature(&(sd_attempt){.outcome = SD_OVER_TIME});
}

// Hangs all look alike until they are diagnosed.
static bool is_seen_before(examination *self) {
  if (self->signature == hang_signature()) return false;
  const char *program = self->setup->subject->programs[self->setup->engine];
  uint64_t key = sd_hash(self->signature, sd_bytes_of(program));
  SD_EACH(known, &self->triage->signatures) {
    if (*known == key) return true;
  }
  *SD_PUSH(&self->triage->signatures) = key;
  return false;
}

static bool is_known(const examination *self) {
  SD_EACH(known, &self->triage->finds) {
    if ((*known)->fingerprint == self->explained.finding->fingerprint) return true;
  }
  return false;
}

// What did not happen again is told in the engine's words, if it had any.
static void explain_from_engine(examination *self) {
  const sd_subject *subject = self->setup->subject;
  const char *output = self->failing->engine_output ? self->failing->engine_output : "";
  sd_finding *finding = sd_finding_from_output(subject, output);
  if (!finding) {
    finding =
        sd_finding_new("crash", self->failed ? SD_LEVEL_ERROR : SD_LEVEL_WARNING, SD_SUSPECTED);
    sd_fingerprint_add(finding, subject->name);
    finding->summary = sd_format("%s failed under %s without a report.", subject->name,
                                 sd_engines[self->setup->engine]->title);
    finding->advice =
        sd_copy_text("If its memory grew over many inputs, raise --max-memory-mb. Otherwise fuzz "
                     "it with libFuzzer, which keeps the sanitizer's report.");
  }
  finding->certainty = SD_SUSPECTED;
  sd_strings_add(&finding->inferred, "the failure depends on timing, or on inputs that ran earlier "
                                     "in the same process");
  self->explained.finding = finding;
  sd_buffer_clear(&self->explained.output);
  sd_buffer_append(&self->explained.output, output, strlen(output));
}

// Leaves no finding for a duplicate, or for a timeout that was only a busy machine.
static sd_status confirm(examination *self, sd_error *err) {
  const char *path = self->triage->candidate_path;
  if (self->failing->ran_out_of_time)
    SD_TRY(sd_explain_hang(self->setup, path, &self->explained, err));
  if (self->explained.finding) {
    self->signature = hang_signature();
    self->reruns = self->failed = 1;
    return SD_OK;
  }
  while (!self->failed && self->reruns < RERUNS) SD_TRY(rerun(self, err));
  if (self->failed && is_seen_before(self)) return SD_OK;
  for (int tries = 0; self->failed && !self->explained.finding && tries < 2 * RERUNS; tries++)
    SD_TRY(sd_explain(self->setup, path, &self->explained, err));
  if (!self->explained.finding && (self->failed || !self->failing->ran_out_of_time))
    explain_from_engine(self);
  return SD_OK;
}

static void describe(const examination *self, sd_finding *finding, sd_bytes input) {
  const sd_failing_input *failing = self->failing;
  SD_AUTO_FREE char *path =
      sd_find_input_path(self->triage->finds_folder, finding, self->setup->subject->name);
  sd_finding_set_input(finding, self->setup, path, input);
  sd_strings_add(&finding->seen, "%s %s it after %.1f s, with %zu bytes; it failed %d of %d reruns",
                 sd_engines[self->setup->engine]->title,
                 failing->is_starting_input ? "was given" : "found", failing->campaign_seconds,
                 failing->input.size, self->failed, self->reruns);
  json_t *reruns = sd_json_set(finding->details, "reruns", json_object());
  sd_json_set_integer(reruns, "failed", self->failed);
  sd_json_set_integer(reruns, "of", self->reruns);
  sd_json_set(finding->details, "found_after_seconds",
              sd_json_number(round(failing->campaign_seconds * 100) / 100));
  sd_json_set(finding->details, "from_corpus", json_boolean(failing->is_starting_input));
  if (self->failed < self->reruns && finding->certainty == SD_PROVEN)
    finding->certainty = SD_LIKELY;
}

// Takes the explanation's finding into *slot.
static sd_status record(examination *self, sd_bytes input, sd_finding **slot, sd_error *err) {
  sd_finding_free(*slot);
  *slot = SD_MOVE(self->explained.finding);
  describe(self, *slot, input);
  sd_bytes output = sd_buffer_bytes(&self->explained.output), original = self->failing->input;
  if (sd_find_save(*slot, input, original, output, err) == SD_OK) return SD_OK;
  unlink(self->triage->reserve_path);
  return sd_find_save(*slot, input, original, output, err);
}

static bool fails_alike(void *context, sd_bytes candidate) {
  const examination *self = context;
  double patience_s = self->setup->conditions->input_timeout_s;
  if (self->signature == hang_signature()) patience_s = hang_candidate_patience_s;
  uint64_t signature = 0;
  sd_error ignored;
  return !sd_interrupted() &&
         sd_write_file(self->triage->candidate_path, candidate, &ignored) == SD_OK &&
         compare_run(self, patience_s, &signature, &ignored) == SD_OK &&
         signature == self->signature;
}

// The smaller input replaces the saved one only if it has the same cause. The engines' own
// minimisers accept any crash, so they drift from one cause to another, and cannot shrink a hang.
static sd_status minimise(examination *self, sd_finding **slot, sd_error *err) {
  SD_AUTO_BUFFER input = {0};
  sd_buffer_append(&input, self->failing->input.data, self->failing->input.size);
  bool is_hang = self->signature == hang_signature();
  sd_deadline deadline = sd_deadline_in(minimise_budget_s);
  sd_shrink(&(sd_shrinker){1, OPERATION_BYTES_MAX, fails_alike, self, deadline}, &input);
  if (input.size == self->failing->input.size || sd_interrupted()) return SD_OK;
  const char *path = self->triage->candidate_path;
  SD_TRY(sd_write_file(path, sd_buffer_bytes(&input), err));
  SD_TRY((is_hang ? sd_explain_hang : sd_explain)(self->setup, path, &self->explained, err));
  const sd_finding *smaller = self->explained.finding;
  if (!smaller || smaller->fingerprint != (*slot)->fingerprint) return SD_OK;
  return record(self, sd_buffer_bytes(&input), slot, err);
}

sd_status sd_triage_examine(sd_triage *triage, const sd_failing_input *failing,
                            sd_triage_result *out, sd_error *err) {
  SD_CLEANUP(examination_free)
  examination self = {.triage = triage, .failing = failing, .setup = &failing->setup};
  *out = SD_TRIAGE_HARMLESS;
  SD_TRY(sd_write_file(triage->candidate_path, failing->input, err));
  SD_TRY(confirm(&self, err));
  const sd_finding *finding = self.explained.finding;
  bool is_error = finding ? finding->level == SD_LEVEL_ERROR : self.failed > 0;
  if (is_error) *out = SD_TRIAGE_KNOWN;
  if (!finding || is_known(&self)) return SD_OK;

  int reruns_wanted = self.signature == hang_signature() ? HANG_RERUNS : RERUNS;
  while (self.reruns < reruns_wanted) SD_TRY(rerun(&self, err));
  if (is_error) *out = SD_TRIAGE_NEW;
  sd_finding **slot = SD_PUSH(&triage->finds);
  SD_TRY(record(&self, failing->input, slot, err));
  return is_error && self.failed == self.reruns ? minimise(&self, slot, err) : SD_OK;
}

sd_status sd_triage_is_fixed(const sd_run_setup *setup, const sd_finding *finding, bool *out,
                             sd_error *err) {
  const json_t *reruns = json_object_get(finding->details, "reruns");
  const char *path = finding->input;
  *out =
      sd_json_integer(reruns, "failed") == sd_json_integer(reruns, "of") && access(path, R_OK) == 0;
  for (int i = 0; *out && i < RERUNS; i++) {
    SD_AUTO_ATTEMPT attempt = {0};
    SD_TRY(sd_attempt_run(setup, path, SD_PURPOSE_COMPARE, setup->conditions->input_timeout_s,
                          &attempt, err));
    *out = attempt.outcome == SD_PASSED;
  }
  return SD_OK;
}
