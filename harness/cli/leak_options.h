// leak_options.h: the options that `leak` and `run` share.
#pragma once

#include "cli/watch_options.h"
#include "leak/leak.h"

// clang-format off
#define SD_LEAK_OPTIONS \
  {"mark", SD_OPTION_REGEX, "REGEX", \
   "A trial ends at each line of output that matches, in place of the job's own marks"}, \
  {"duration", SD_OPTION_DURATION, "S", \
   "Judge after this long, and end the command (default: 30 with --pid, and else none)"}, \
  {"min-growth", SD_OPTION_TEXT, "SIZE", \
   "A cause that keeps less memory for each trial is only a warning (default: 8k for run; for " \
   "leak 0, but 8k for Python's small objects)"}, \
  {"save-history", SD_OPTION_PATH, "FILE", "Save what was counted, for leak --history"}, \
  {"allow", SD_OPTION_TEXT, "KIND=AMOUNT", \
   "Accept this much growth for each trial, as in heap=4k or fd=0.1", .repeatable = true}, \
  {"suppress", SD_OPTION_TEXT, "PATTERN", \
   "Accept growth whose stack has this function or library; * matches anything", \
   .repeatable = true}, \
  {"suppressions", SD_OPTION_PATH, "FILE", "Read such patterns, one on each line", \
   .repeatable = true}
// clang-format on

// For `check_usage`.
SD_MUST_USE sd_status sd_check_leak_options(const sd_arguments *arguments, sd_error *err);
// Also sets those that are the watch's. *out starts zeroed; free it whatever the status.
SD_MUST_USE sd_status sd_read_leak_options(const sd_arguments *arguments, sd_leak_options *out,
                                           sd_watch_options *watch, sd_error *err);
static inline void sd_leak_options_free(sd_leak_options *options) {
  sd_leak_rules_free(&options->rules);
}
