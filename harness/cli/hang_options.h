// hang_options.h: the options that `hang` and `run` share.
#pragma once

#include "cli/watch_options.h"
#include "hang/hang.h"

// clang-format off
#define SD_HANG_OPTIONS \
  {"stall", SD_OPTION_DURATION, "S", "How long a likely hang must last without progress", "10"}, \
  {"grace", SD_OPTION_DURATION, "S", \
   "How long a stuck child is left to an ancestor that polls or runs, and may time it out " \
   "(default: --stall if that is given, else 5m)"}, \
  {"timeout", SD_OPTION_DURATION, "S", \
   "Give the best diagnosis after this long, and end the command"}, \
  {"keep", SD_OPTION_FLAG, NULL, "Leave a hung command running, for a debugger"}, \
  {"repeat", SD_OPTION_INTEGER, "N", \
   "Rerun up to N times under scheduling disturbance, until it hangs", .min = 1}, \
  {"jobs", SD_OPTION_INTEGER, "N", "With --repeat: runs at once (default: one for each CPU)", \
   .min = 1, .max = 256}, \
  {"all", SD_OPTION_FLAG, NULL, \
   "With --repeat: make all N runs, for a better estimate of the rate"}, \
  {"seed", SD_OPTION_INTEGER, "N", \
   "Disturb scheduling with this seed; --repeat counts up from it, or from 1", .max = INT32_MAX}, \
  {"save-snapshot", SD_OPTION_PATH, "FILE", "Save all that was seen of a hung or running tree"}
// clang-format on

// Refuses any of `names`, which ends with NULL, for lack of what is `needed`.
SD_MUST_USE sd_status sd_refuse_options(const sd_arguments *arguments, const char *const *names,
                                        const char *needed, sd_error *err);
// For `check_usage`.
SD_MUST_USE sd_status sd_check_hang_options(const sd_arguments *arguments, sd_error *err);
// From --grace and --stall.
double sd_read_grace(const sd_arguments *arguments);
// Also sets those that are the watch's.
SD_MUST_USE sd_status sd_read_hang_options(const sd_arguments *arguments, sd_hang_options *out,
                                           sd_watch_options *watch, sd_error *err);
// Carries out --repeat. Each run is this same command, with its other options.
SD_MUST_USE sd_status sd_repeat_command(const sd_arguments *arguments, const sd_hang_options *hang,
                                        sd_report *report, sd_error *err);
