// watch_options.h: the options of every command that watches a job.
#pragma once

#include <math.h>

#include "cli/tool.h"
#include "watch/watch.h"

// clang-format off
#define SD_WATCH_OPTIONS \
  {"linger", SD_OPTION_DURATION, "S", \
   "How long processes that outlive the command get to finish (default: 10, or --stall)", \
   .zero_allowed = true}
// clang-format on

// With no mark and no limit on time.
static inline sd_watch_options sd_read_watch_options(const sd_arguments *arguments) {
  bool given = sd_option_given(arguments, "linger");
  return (sd_watch_options){arguments->command, .timeout_s = INFINITY, .duration_s = INFINITY,
                            .linger_s = given ? sd_option_seconds(arguments, "linger") : 10,
                            .arguments = arguments};
}
