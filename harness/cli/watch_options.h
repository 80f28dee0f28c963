// watch_options.h: the options of every command that watches a job.
#pragma once

#include <math.h>

#include "cli/tool.h"
#include "watch/watch.h"

// clang-format off
#define SD_WATCH_OPTIONS \
  {"linger", SD_OPTION_DURATION, "S", \
   "How long processes that outlive the command get to finish (default: 10, or --stall)", \
   .zero_allowed = true}, \
  {"cuda", SD_OPTION_FLAG, NULL, \
   "Count CUDA's objects and name its unfinished kernels; tried only against a stand-in driver"}, \
  {"no-cuda", SD_OPTION_FLAG, NULL, "Accept that CUDA's objects are not counted"}
// clang-format on

// For `check_usage`.
static inline sd_status sd_check_watch_options(const sd_arguments *arguments, sd_error *err) {
  if (!sd_option_given(arguments, "cuda")) return SD_OK;
  if (sd_option_given(arguments, "no-cuda"))
    return sd_fail(err, SD_INVALID, "--cuda and --no-cuda contradict each other\n  Give one");
  if (arguments->command) return SD_OK;
  return sd_fail(err, SD_INVALID, "--cuda needs -- COMMAND...\n  Add that, or leave --cuda out");
}

// With no mark and no limit on time.
static inline sd_watch_options sd_read_watch_options(const sd_arguments *arguments) {
  bool given = sd_option_given(arguments, "linger");
  return (sd_watch_options){arguments->command,
                            .timeout_s = INFINITY,
                            .cuda = sd_option_given(arguments, "cuda"),
                            .duration_s = INFINITY,
                            .linger_s = given ? sd_option_seconds(arguments, "linger") : 10,
                            .arguments = arguments};
}
