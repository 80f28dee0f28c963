// fuzz.h: the commands of `shakedown fuzz`. Each blocks until it is done or interrupted, fills in
// the report, and borrows its arguments. Lists of words end with NULL.
#pragma once

#include <stdio.h>

#include "fuzz/engine/subject.h"
#include "report/report.h"

typedef struct sd_campaign_options {
  const char *const *targets; // see sd_subjects_choose
  const char *engine;
  const char *folder;
  double seconds;
  int jobs;               // 0 means one for each core that we may use
  int shard, shard_count; // from 1
  uint32_t seed;          // 0 means a random one
  int64_t disk_mb_max;
  const char *const *seed_folders;
  const char *dictionary;
  bool stops_at_first_find;
  sd_conditions conditions;
} sd_campaign_options;

SD_MUST_USE sd_status sd_fuzz_list(FILE *to, sd_report *report, sd_error *err);
SD_MUST_USE sd_status sd_fuzz_run(const sd_campaign_options *options, sd_report *report,
                                  sd_error *err);
// One report of every shard in these campaign folders. It changes none of them.
SD_MUST_USE sd_status sd_fuzz_merge(const char *const *folders, sd_report *report, sd_error *err);

// Without `target`, the record beside the file names it, or else the file's name or folder does, or
// else every installed target is tried.
SD_MUST_USE sd_status sd_fuzz_repro(const char *path, const char *target, const char *engine,
                                    const sd_conditions *conditions, sd_report *report,
                                    sd_error *err);
// Copies a find to CORPORA/TARGET/regressions/NAME. `target` and `name` may be NULL.
SD_MUST_USE sd_status sd_fuzz_keep(const char *path, const char *target, const char *corpora,
                                   const char *name, sd_report *report, sd_error *err);

// Shrinks each shard's corpora in place or, given `corpora`, writes CORPORA/TARGET/grown.
SD_MUST_USE sd_status sd_fuzz_prune(const char *folder, const char *const *targets,
                                    const char *corpora, sd_report *report, sd_error *err);
// The lines that the installed inputs reach, and those of the campaign in `folder` unless that is
// NULL. `lcov_path` may be NULL too.
SD_MUST_USE sd_status sd_fuzz_coverage(const char *folder, const char *const *targets,
                                       const char *lcov_path, sd_report *report, sd_error *err);

typedef struct sd_sweep_options {
  const char *point;  // the only one to run, or NULL
  const char *defect; // or NULL
  size_t every;       // runs one point in this many
  int jobs;           // 0 means one for each core
  FILE *list_to;      // if not NULL, the points are listed and none is run
} sd_sweep_options;

// Fails each allocation and system call of a whole measurement in turn.
SD_MUST_USE sd_status sd_fuzz_sweep(const sd_sweep_options *options, sd_report *report,
                                    sd_error *err);

typedef struct sd_submit_options {
  const sd_campaign_options *campaign;
  const char *const *run_words;      // the options and targets for each shard's `fuzz run`
  const char *const *command;        // for `fuzz job` in its place, or NULL
  const char *const *sbatch_options; // for both jobs
  const char *memory;                // for each job, in sbatch's form; "none"; or NULL for enough
  bool waits;                        // for the merge, whose report then becomes ours
} sd_submit_options;

SD_MUST_USE sd_status sd_fuzz_submit(const sd_submit_options *options, sd_report *report,
                                     sd_error *err);
