// `fuzz repro` of a plan.
#include "fuzz/job/confirm.h"
#include "fuzz/job/job.h"
#include "fuzz/triage/explain.h"

bool sd_is_plan_file(const char *path) {
  SD_AUTO_BUFFER text = {0};
  sd_error ignored;
  return sd_read_file(path, SD_PLAN_SIZE_MAX, &text, &ignored) == SD_OK &&
         sd_is_plan(sd_buffer_bytes(&text));
}

sd_status sd_fuzz_job_repro(const char *path, sd_report *report, sd_error *err) {
  SD_AUTO_PLAN_FILE file = {0};
  SD_TRY(sd_job_load_plan(path, &file, err));
  if (file.directory && access(file.directory, X_OK) != 0)
    return sd_fail(err, SD_INVALID,
                   "the plan runs in %s, which cannot be entered\n  Correct its `directory` line, "
                   "or delete that to run here",
                   file.directory);
  sd_job_target target = {sd_strings_argv(&file.command), file.directory,
                          file.stall_s > 0 ? file.stall_s : SD_JOB_USUAL_STALL_S, file.timeout_s,
                          SD_JOB_FIRST_RUN_S};
  sd_strings_add_all(&report->command, target.command);
  report->summary = sd_format("the plan %s", path);
  SD_AUTO_JOB_ATTEMPT attempt = {0};
  SD_TRY(sd_job_learn(&target, &attempt, &report->notes, err));
  if (!attempt.finding && !attempt.failure)
    SD_TRY(sd_job_replay(&target, &file.plan, &attempt, err));
  report->failure = SD_MOVE(attempt.failure);
  if (attempt.finding) {
    sd_finding_move_input(sd_report_add(report, SD_MOVE(attempt.finding)), path);
  } else if (!attempt.is_whole && !report->failure) {
    SD_AUTO_FREE char *step = sd_step_text(&file.plan.steps[attempt.plan.step_count]);
    sd_strings_add(&report->unseen,
                   "the command no longer reaches the step `%s`\n  The code on that stack has "
                   "changed or was rebuilt: run `shakedown fuzz job` again",
                   step);
  }
  return SD_OK;
}
