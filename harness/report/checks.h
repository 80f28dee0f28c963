// checks.h: the checks in a gate's report. Each is a whole report of its own.
#pragma once

#include "report/report.h"

typedef struct sd_check_result {
  const char *name;   // borrowed from the gate's report
  const char *output; // likewise: the end of what the check printed, or NULL
  sd_report *report;
} sd_check_result;
typedef SD_LIST(sd_check_result) sd_check_results;

// Empty for any other tool's report. A damaged entry comes back as an inconclusive check.
sd_check_results sd_report_checks(const sd_report *report);
void sd_check_results_free(sd_check_results *checks);
#define SD_AUTO_CHECK_RESULTS SD_CLEANUP(sd_check_results_free) sd_check_results

// The output if it is all that explains the check's verdict, else NULL.
const char *sd_check_telling_output(const sd_check_result *check);
