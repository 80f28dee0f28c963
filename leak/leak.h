// leak.h: watches a process tree to its end, and reports what there is more of after every trial.
// Both calls block until then, and catch interrupts: see process/interrupt.h.
#pragma once

#include "leak/judge/rules.h"
#include "report/report.h"

typedef struct sd_leak_options {
  const char *mark;  // a POSIX extended expression for the line that ends a trial; NULL for time
  double duration_s; // INFINITY for no limit
  sd_leak_rules rules;
} sd_leak_options;

// Whatever is left of the tree afterwards is ended.
SD_MUST_USE sd_status sd_leak_watch_command(const char *const *argv, const sd_leak_options *options,
                                            sd_report *report, sd_error *err);
// Only reads /proc, and takes the marks from our standard input.
SD_MUST_USE sd_status sd_leak_watch_pid(pid_t pid, const sd_leak_options *options,
                                        sd_report *report, sd_error *err);
