// attempt.h: one plan, judged: the disturbed run, the run that follows a fault, and the finding.
#pragma once

#include "fuzz/job/execution.h"

#define SD_JOB_TARGET_NAME "job"

// Owns what it holds.
typedef struct sd_job_attempt {
  sd_disturb_plan plan; // without the steps that were not reached
  bool is_whole;        // there were none
  sd_finding *finding;  // or NULL
  bool is_hang;         // of the disturbed run
  bool needs_patience;  // the finding rests on a limit that a slow recovery would pass too
  bool is_slow;         // given patience, the job got past that limit
  char *failure;        // how the command failed, if nothing had been done to it
  sd_met_points points; // met after the last step
  sd_buffer output;
  bool took_long; // longer than an attempt without patience may
} sd_job_attempt;

void sd_job_attempt_free(sd_job_attempt *attempt);
#define SD_AUTO_JOB_ATTEMPT SD_CLEANUP(sd_job_attempt_free) sd_job_attempt

// Both replace *out. A patient attempt gives the job long enough for timeouts of its own.
SD_MUST_USE sd_status sd_job_try(const sd_job_target *target, const sd_disturb_plan *plan,
                                 bool is_patient, sd_job_attempt *out, sd_error *err);
// Runs the command undisturbed, twice in one folder, and fills in what the target usually does.
// What cannot be checked for such a command goes to `notes`.
SD_MUST_USE sd_status sd_job_learn(sd_job_target *target, sd_job_attempt *out, sd_strings *notes,
                                   sd_error *err);

// The class that decides what the job must do: that of the plan's harshest step.
sd_fault_class sd_plan_class(const sd_disturb_plan *plan);
static inline bool sd_plan_is_empty(const sd_disturb_plan *plan) {
  return !plan->has_schedule && !plan->step_count;
}
