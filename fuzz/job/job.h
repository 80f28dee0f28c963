// job.h: `fuzz job`, a campaign whose target is any command, and `fuzz repro` of its plans. Both
// block until they are done or interrupted, fill in the report, and borrow their arguments.
#pragma once

#include "disturb/plan.h"
#include "report/report.h"

enum { SD_JOB_USUAL_STALL_S = 3, SD_JOB_FIRST_RUN_S = 600 };

typedef struct sd_fuzz_job_options {
  const char *const *command; // ends with NULL
  const char *folder;
  double seconds;   // INFINITY for no limit
  int64_t runs;     // attempts; 0 for no limit
  unsigned classes; // a bit for each
  uint64_t seed;
  double stall_s;
  double timeout_s; // 0 to go by how long the command takes
  int shard, shard_count;
  bool stops_at_first_find;
} sd_fuzz_job_options;

SD_MUST_USE sd_status sd_fuzz_job(const sd_fuzz_job_options *options, sd_report *report,
                                  sd_error *err);

// Whether the file is a plan, and no fuzzer's input.
bool sd_is_plan_file(const char *path);
SD_MUST_USE sd_status sd_fuzz_job_repro(const char *path, sd_report *report, sd_error *err);
