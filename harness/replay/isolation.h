// isolation.h: checks that each candidate gives in a batch what it gives alone.
//
// The command prints a line "candidate NAME: OUTCOME" for each candidate, and measures just one
// when `only_option` and its name are added to its arguments.
#pragma once

#include "report/report.h"

enum { SD_ISOLATION_CANDIDATES_MAX = 1000, SD_ISOLATION_OUTPUT_MAX = 64 << 20 };

typedef struct sd_isolation_options {
  const char *const *command;
  const char *only_option;
  double timeout_s; // for each run
} sd_isolation_options;

// Blocks while it runs the batch, and then each candidate alone.
SD_MUST_USE sd_status sd_isolation_check(const sd_isolation_options *options, sd_report *report,
                                         sd_error *err);
