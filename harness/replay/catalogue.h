// catalogue.h: the documented failures that `shakedown replay` reproduces. Constant data.
#pragma once

#include <stdbool.h>

#include "report/finding.h"

enum { SD_DETECTOR_WORDS_MAX = 10 };

// Whom and what a finding must blame. NULL is not checked.
typedef struct sd_expected_culprit {
  const char *process;   // how its name begins
  const char *function;  // on one of that process's stacks
  const char *candidate; // that `isolation` suspects
} sd_expected_culprit;

typedef struct sd_mode {
  const char *id;   // also the name of its defect switch and of its workload
  const char *kind; // of the finding that catches it
  sd_certainty certainty;
  bool may_be_proven; // as well: a proof would be right, but not every run gets one
  sd_expected_culprit culprit;
  const char *source;
  const char *mechanism;
  const char *cure;
  const char *modelled; // how it differs from the upstream mistake; NULL if it is that mistake
  // The shakedown command that a user would run, up to the workload. If it ends with --server or
  // --tracker, a free address follows, and the workload is started to serve there.
  const char *detector[SD_DETECTOR_WORDS_MAX];
  bool any_device; // its workload takes --device
  bool compiles;   // its workload runs cc
} sd_mode;

extern const sd_mode sd_modes[];
extern const size_t sd_mode_count;

// An unknown id is SD_INVALID, with the nearest one in the message.
SD_MUST_USE sd_status sd_mode_find(const char *id, const sd_mode **out, sd_error *err);
