// status.h: shows someone at a terminal that a long run is being watched. It prints whole lines,
// ever more seldom, since the job has the terminal too.
#pragma once

#include "watch/runner.h"

typedef struct sd_status_line {
  int64_t start_ns;
  sd_deadline due; // never, without a terminal
} sd_status_line;

sd_status_line sd_status_line_begin(void);
// Prints one if it is due.
void sd_status_line_update(sd_status_line *line, sd_watch *watch, const sd_job *job,
                           const sd_runner *runners, size_t runner_count);
