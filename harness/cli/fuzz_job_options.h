// fuzz_job_options.h: the options that `fuzz job` shares with `fuzz submit` and `fuzz run`.
#pragma once

#include "cli/tool.h"
#include "fuzz/job/job.h"

// clang-format off
#define SD_FUZZ_JOB_OPTIONS \
  {"runs", SD_OPTION_INTEGER, "N", .min = 1, .help = "How many attempts to make on the command"}, \
  {"only", SD_OPTION_TEXT, "CLASS,...", .repeatable = true, \
   .help = "Among schedule, io, kill, cut, fail and freeze; without it, all but freeze"}, \
  {"stall", SD_OPTION_DURATION, "S", \
   .help = "How long a likely hang must last without progress (default: 3)"}, \
  {"timeout", SD_OPTION_DURATION, "S", \
   .help = "When a run counts as hung (default: 10 times its usual length, plus 25 stalls)"}

#define SD_SHARD_OPTION \
  {"shard", SD_OPTION_TEXT, "I/N", .fallback = "1/1", \
   .help = "Be one of N machines or CI jobs; `fuzz merge` joins them"}
// clang-format on

// All but the shard.
SD_MUST_USE sd_status sd_read_fuzz_job_options(const sd_arguments *arguments,
                                               sd_fuzz_job_options *out, sd_error *err);
SD_MUST_USE sd_status sd_read_shard(const sd_arguments *arguments, int *shard, int *shard_count,
                                    sd_error *err);
