#include "fuzz/job/confirm.h"

#include "base/file.h"

enum { RERUNS_MAX = 4, REPEATS_WANTED = 2, REPLAYS_MAX = 10, PASSES_WANTED = 4 };

static bool fails_alike(const sd_job_attempt *again, const sd_job_attempt *attempt) {
  // Which kind a hang gets depends on who else was waiting at the time.
  return again->finding && again->is_whole &&
         (strcmp(again->finding->kind, attempt->finding->kind) == 0 ||
          (again->is_hang && attempt->is_hang));
}

static void replace(sd_job_attempt *attempt, sd_job_attempt *by) {
  sd_job_attempt_free(attempt);
  *attempt = *by;
  *by = (sd_job_attempt){0};
}

static void note_reruns(sd_finding *finding, int failed, int of) {
  json_t *reruns = sd_json_set(finding->details, "reruns", json_object());
  sd_json_set_integer(reruns, "failed", failed);
  sd_json_set_integer(reruns, "of", of);
  sd_strings_add(&finding->seen, "the plan failed again in %d of %d rerun%s", failed, of,
                 of == 1 ? "" : "s");
}

bool sd_job_find_is_flaky(const sd_finding *finding) {
  const json_t *reruns = json_object_get(finding->details, "reruns");
  return sd_json_integer(reruns, "failed") < sd_json_integer(reruns, "of");
}

bool sd_job_find_repeats(const sd_finding *finding) {
  return sd_json_integer(json_object_get(finding->details, "reruns"), "failed") > 0;
}

sd_status sd_job_confirm(const sd_job_target *target, sd_job_attempt *attempt, sd_error *err) {
  SD_AUTO_JOB_ATTEMPT again = {0};
  const sd_disturb_plan plan = attempt->plan;
  bool is_patient = attempt->needs_patience, is_slow = false;
  int failed = 0, of = 0;
  for (; of < RERUNS_MAX && failed < (is_patient ? 1 : REPEATS_WANTED); of++) {
    SD_TRY(sd_job_try(target, &plan, is_patient, &again, err));
    bool is_alike = fails_alike(&again, attempt);
    is_slow = is_patient && again.is_whole && !is_alike && (again.finding || again.took_long);
    if (is_slow && !again.finding) break;
    // A job that gets past a timeout of its own may still leave processes, or damage.
    if (!is_alike && !is_slow) continue;
    failed++;
    if (is_patient) replace(attempt, &again);
  }
  attempt->is_slow = is_slow;
  if (!failed && is_patient) {
    sd_finding_free(SD_MOVE(attempt->finding));
    return SD_OK;
  }
  note_reruns(attempt->finding, failed, of);
  if (failed || attempt->is_hang) return SD_OK;
  attempt->finding->level = SD_LEVEL_WARNING;
  attempt->finding->certainty = SD_SUSPECTED;
  return SD_OK;
}

static sd_status try_simpler(const sd_job_target *target, const sd_disturb_plan *plan,
                             sd_job_attempt *attempt, sd_error *err) {
  SD_AUTO_JOB_ATTEMPT simpler = {0};
  SD_TRY(sd_job_try(target, plan, false, &simpler, err));
  if (!fails_alike(&simpler, attempt) || simpler.needs_patience) return SD_OK;
  SD_TRY(sd_job_confirm(target, &simpler, err));
  if (!sd_job_find_is_flaky(simpler.finding)) replace(attempt, &simpler);
  return SD_OK;
}

sd_status sd_job_shrink(const sd_job_target *target, sd_job_attempt *attempt, sd_error *err) {
  // Each further run of such a plan would take the whole timeout.
  if (attempt->needs_patience || attempt->is_slow) return SD_OK;
  for (size_t dropped = attempt->plan.step_count; dropped-- > 0 && attempt->plan.step_count > 1;) {
    sd_disturb_plan plan = attempt->plan;
    plan.step_count--;
    for (size_t i = dropped; i < plan.step_count; i++) plan.steps[i] = plan.steps[i + 1];
    SD_TRY(try_simpler(target, &plan, attempt, err));
  }
  for (size_t i = 0; i < attempt->plan.step_count; i++) {
    sd_disturb_plan plan = attempt->plan;
    if (plan.steps[i].occurrence == 1) continue;
    plan.steps[i].occurrence = 1;
    SD_TRY(try_simpler(target, &plan, attempt, err));
  }
  return SD_OK;
}

sd_status sd_job_replay(const sd_job_target *target, const sd_disturb_plan *plan,
                        sd_job_attempt *out, sd_error *err) {
  SD_AUTO_JOB_ATTEMPT each = {0};
  for (int tries = 0, passes = 0; tries < REPLAYS_MAX && passes < PASSES_WANTED; tries++) {
    SD_TRY(sd_job_try(target, plan, true, &each, err));
    passes += each.is_whole;
    if (each.finding || each.failure || each.is_whole || !passes) replace(out, &each);
    if (out->finding || out->failure) break;
  }
  return SD_OK;
}

sd_status sd_job_load_plan(const char *path, sd_plan_file *out, sd_error *err) {
  SD_AUTO_BUFFER text = {0};
  SD_TRY(sd_read_file(path, SD_PLAN_SIZE_MAX, &text, err));
  if (sd_plan_file_parse(sd_buffer_bytes(&text), out, err) != SD_OK)
    return sd_wrap(err, "%s", path);
  if (out->directory && *out->directory != '/')
    sd_set_text(&out->directory, "%.*s%s", (int)(sd_base_name(path) - path), path, out->directory);
  return SD_OK;
}
