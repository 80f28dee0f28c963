// review.h: what a run of the gate shows about the entries of its baseline.
#pragma once

#include "ci/gate/baseline.h"
#include "ci/gate/run.h"

typedef struct sd_review {
  const sd_plan *plan;
  const sd_check_runs *runs; // each has its report, and the baseline has been applied to it
  sd_baseline *baseline;
  const char *path;           // of the baseline
  const char *narrow_command; // this run's command line, with --narrow
} sd_review;

// Narrows each entry that can be, if its checks saw everything. Returns how many it replaced.
size_t sd_review_narrow(const sd_review *review, sd_report *report);
// Points out the entries that are too broad, and those that matched nothing.
void sd_review_entries(const sd_review *review, sd_report *report);
