// progress.h: what the gate shows on standard error while it runs. A terminal gets one line that is
// redrawn; a log gets a line for each start, and one a minute, so that CI sees that it is alive.
#pragma once

#include "ci/gate/run.h"

typedef struct sd_progress {
  const sd_check_runs *runs; // borrowed
  int64_t last_line_ns;
} sd_progress;

void sd_progress_started(sd_progress *progress, const sd_check_run *run);
void sd_progress_ended(sd_progress *progress, const sd_check_run *run);
void sd_progress_waiting(sd_progress *progress);
