// hang.h: finding the cause of a hang in a process tree. All but the monitor block for as
// long as they watch, and add what they find to a report that the caller owns.
#pragma once

#include "disturb/disturbance.h"
#include "watch/monitor.h"

// Strings are borrowed for the call.
typedef struct sd_hang_options {
  double stall_s;                    // how long a likely hang must last
  double grace_s;                    // and that of a child whose ancestor polls or runs
  double timeout_s;                  // INFINITY for none
  bool keep;                         // leave a hung command running
  const char *snapshot_path;         // where to save the last snapshot, or NULL
  bool disturb;                      // have the command's threads take turns in a rare order
  uint64_t seed;                     // of that disturbance
  const sd_disturbance *disturbance; // the caller's own, or NULL; borrowed while the job runs
  // Borrowed, or NULL: threads that can end no wait of the job's. It may change between ticks.
  const sd_pids *ignored_threads;
  // Likewise: a time limit that the caller keeps for a part of the job, such as one test.
  const double *callers_limit_s;
} sd_hang_options;

// Has the watch end a job that hangs. It copies the options.
sd_monitor sd_hang_monitor(const sd_hang_options *options);

// Watches a running tree until the timeout, or without one for `stall_s`, and leaves it as it was.
// SD_NOT_FOUND if there is no such process.
SD_MUST_USE sd_status sd_hang_watch_pid(pid_t pid, const sd_hang_options *options,
                                        sd_report *report, sd_error *err);

// For a caller that already knows that a tree does not answer: watches it for `window_s`, then
// adds to `finding` the wait and the stack of each distinct thread, and the cause if one is found.
// The caller itself is outside the tree.
SD_MUST_USE sd_status sd_hang_describe_pid(pid_t pid, double window_s, sd_finding *finding,
                                           sd_error *err);

// Diagnoses a saved snapshot as if its timeout had come.
SD_MUST_USE sd_status sd_hang_diagnose_file(const char *path, const sd_hang_options *options,
                                            sd_report *report, sd_error *err);

typedef struct sd_repeat_options {
  int64_t runs;
  int64_t parallel;
  bool run_all; // go on after the first hang
  const char *const
      *tool; // the command of shakedown's for each run, and its options; ends with NULL
} sd_repeat_options;

// Reruns the command under scheduling disturbance until it hangs, and reports the rate. The first
// run has the options' seed, and each later one the next.
SD_MUST_USE sd_status sd_hang_repeat(const char *const *argv, const sd_hang_options *options,
                                     const sd_repeat_options *repeat, sd_report *report,
                                     sd_error *err);
