// run.h: runs checks, each as a shakedown process of its own and within its budget.
#pragma once

#include "ci/gate/plan.h"
#include "watch/subcommand.h"

typedef struct sd_check_run {
  const sd_gate_check *check;
  sd_report *report; // NULL until it has ended
  char *output;      // the end of what it printed, or NULL
  // While it runs:
  sd_subcommand *subcommand;
  int64_t start_ns;
  sd_deadline deadline;
  char *stop_cause; // why it has been told to stop, or NULL
} sd_check_run;

typedef SD_LIST(sd_check_run) sd_check_runs;
void sd_check_runs_free(sd_check_runs *runs);
#define SD_AUTO_CHECK_RUNS SD_CLEANUP(sd_check_runs_free) sd_check_runs

typedef struct sd_run_observer {
  void *self;
  void (*started)(void *self, const sd_check_run *run);
  void (*ended)(void *self, sd_check_run *run);
  void (*waiting)(void *self); // several times a second
} sd_run_observer;

// Blocks until every run has a report, be it one that says that it was interrupted or never began.
// Runs start in order, up to `jobs` at a time.
void sd_run_checks(const sd_plan *plan, size_t jobs, sd_check_runs *runs,
                   const sd_run_observer *observer);
