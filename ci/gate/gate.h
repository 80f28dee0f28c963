// gate.h: runs the checks of a gate file, and gives one report for them all.
#pragma once

#include "ci/gate/invocation.h"
#include "report/report.h"

typedef struct sd_gate_options {
  sd_gate_commands commands;
  const char *file;          // NULL for shakedown.yml
  const char *const *only;   // names of checks, ending with NULL; NULL for all
  size_t jobs;               // 0 for what the file says
  const char *baseline;      // NULL for what the file says
  const char *accept_reason; // adds the new errors to the baseline; or NULL
  bool narrow;               // replaces broad entries with ones for what they match
  bool list;                 // only prints each check's command line
} sd_gate_options;

// Blocks, and shows its progress on standard error. A mistake in a file is SD_INVALID, before
// anything runs.
SD_MUST_USE sd_status sd_gate(const sd_gate_options *options, sd_report *report, sd_error *err);
