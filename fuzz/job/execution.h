// execution.h: one run of the command under a plan, watched for hangs. It blocks until the job
// ends.
#pragma once

#include "disturb/disturbance.h"
#include "report/report.h"

// The command under test. Strings are borrowed.
typedef struct sd_job_target {
  const char *const *command;
  const char *directory; // or NULL
  double stall_s;
  double timeout_s;   // 0 to go by `usual_s`
  double first_run_s; // the limit while `usual_s` is not known
  // Called now and then, from another thread, while a run lasts. May be NULL.
  void (*on_tick)(void *context);
  void *context;
  // What it does undisturbed, and so may do under a plan.
  double usual_s;
  bool leaves_processes, has_crashes, fails_second_run;
} sd_job_target;

typedef struct sd_execution_limits {
  double timeout_s, linger_s;
} sd_execution_limits;

// Owns what it holds.
typedef struct sd_execution {
  sd_report *report; // of the watch
  sd_disturbance *disturbance;
  bool timed_out;
  int wait_status;
  sd_finding *left_behind; // or NULL
  sd_buffer output;        // its end
  double seconds;
} sd_execution;

void sd_execution_free(sd_execution *execution);
#define SD_AUTO_EXECUTION SD_CLEANUP(sd_execution_free) sd_execution

// *out must be zero. SD_INTERRUPTED if a signal came, and an error if the job could not be judged.
SD_MUST_USE sd_status sd_execute(const sd_job_target *target, const sd_disturb_plan *plan,
                                 const char *temp_dir, sd_execution_limits limits,
                                 sd_execution *out, sd_error *err);

// The hang that ended it, or NULL. The caller owns it.
sd_finding *sd_execution_take_hang(sd_execution *execution);
