// results.h: the report's table of checks, its "checks" detail, and its summary.
#pragma once

#include "probe/run.h"

typedef struct sd_results {
  sd_report *report;
  size_t table; // an index, since the census may add tables
  size_t count, passed, failed;
  const char *last_made; // the name of the latest check that was not skipped
  // As they were when the current check began:
  int64_t start_ns;
  size_t findings_before, unseen_before;
} sd_results;

sd_results sd_results_open(sd_report *report);
void sd_results_begin(sd_results *results);
// Adds the row of the current check, which ended with `status` and has published its findings.
void sd_results_add(sd_results *results, const sd_probe *probe, sd_status status,
                    const sd_error *err);
void sd_results_add_not_run(sd_results *results, const sd_check *check);
void sd_results_close(const sd_results *results, const sd_probe *probe);

// "--tracker, --start-tracker". The caller frees it.
char *sd_describe_needs(unsigned needs);
