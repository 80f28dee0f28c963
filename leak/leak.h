// leak.h: reports what there is more of after every trial, in any process tree.
#pragma once

#include "leak/judge/rules.h"
#include "watch/monitor.h"

typedef struct sd_leak_options {
  const char *mark;         // a POSIX extended expression for the line that ends a trial, or NULL
  double duration_s;        // INFINITY for no limit
  const char *history_path; // where to save the history, or NULL
  bool accepts_uncounted_cuda;
  sd_leak_rules rules;
} sd_leak_options;

// Borrows the options for as long as the watch lasts.
sd_monitor sd_leak_monitor(const sd_leak_options *options);

// Judges a saved history by the rules of its run, and by `more` on top of them.
SD_MUST_USE sd_status sd_leak_judge_file(const char *path, const sd_leak_rules *more,
                                         sd_report *report, sd_error *err);

// Only reads /proc, and takes the marks from our standard input. It blocks until the duration is
// over or the process ends, and catches interrupts: see process/interrupt.h.
SD_MUST_USE sd_status sd_leak_watch_pid(pid_t pid, const sd_leak_options *options,
                                        sd_report *report, sd_error *err);
