#include "runtime/measure/trial.h"

static const double report_every_s = 0.2;

const char *mrt_outcome_name(mrt_outcome outcome) {
  static const char *const names[] = {
      [MRT_PENDING] = "pending",         [MRT_MEASURED] = "measured",
      [MRT_BUILD_ERROR] = "build error", [MRT_BUILD_TIMEOUT] = "build timeout",
      [MRT_RUN_ERROR] = "run error",     [MRT_RUN_TIMEOUT] = "run timeout"};
  return names[outcome];
}

static bool has_failed(const mrt_trial *trial) {
  return trial->outcome != MRT_PENDING && trial->outcome != MRT_MEASURED;
}

const char *mrt_trial_message(const mrt_trial *trial) {
  if (!has_failed(trial)) return "";
  const sd_error *error = mrt_job_error(trial->job);
  return error ? error->message : "the worker's answer makes no sense";
}

void mrt_trials_clear(mrt_trial *trials, size_t count) {
  for (mrt_trial *trial = trials; trial < trials + count; trial++) {
    mrt_release(SD_MOVE(trial->artifact));
    mrt_release(SD_MOVE(trial->job));
    mrt_release(SD_MOVE(trial->samples));
    mrt_release(SD_MOVE(trial->outputs));
    trial->outcome = MRT_PENDING;
    trial->seconds = 0;
  }
}

static sd_status report(const mrt_progress *progress, const mrt_trial *trial, sd_error *err) {
  if (!progress || progress->report(progress->context, trial)) return SD_OK;
  return sd_fail(err, SD_INTERRUPTED, "interrupted");
}

sd_status mrt_trials_await(mrt_trial *trials, size_t count, void (*settle)(mrt_trial *trial),
                           const mrt_progress *progress, sd_error *err) {
  for (mrt_trial *trial = trials; trial < trials + count; trial++) {
    if (trial->outcome != MRT_PENDING || !trial->job) continue;
    while (!mrt_job_wait(trial->job, progress ? sd_deadline_in(report_every_s) : SD_NO_DEADLINE))
      SD_TRY(report(progress, NULL, err));
    settle(trial);
    if (!has_failed(trial)) mrt_release(SD_MOVE(trial->job));
    SD_TRY(report(progress, trial, err));
  }
  return SD_OK;
}
