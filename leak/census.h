// census.h: counts what every process of a tree holds, trial after trial, and judges the counts.
// Use a census from one thread. Sampling reads /proc and shared memory, and waits for nobody.
//
//   sd_census_open, then start the command with sd_census_environment added to its own
//   sd_census_watch(census, pid)
//   after each trial or batch, once the tree is at rest: sd_census_sample(census, trials_so_far)
//   sd_census_judge(census, NULL, report)
#pragma once

#include "leak/judge/rules.h"
#include "process/job.h"
#include "report/report.h"

typedef struct sd_census sd_census;

// The caller owns *out. Without `preload`, for a tree that already runs, only /proc is read: growth
// is still found, but a flat result is put down as unseen.
SD_MUST_USE sd_status sd_census_open(bool preload, sd_census **out, sd_error *err);
void sd_census_close(sd_census *census);
SD_DEFINE_AUTO(sd_census, sd_census_close)

// "NAME=value" entries that load the shim, ending with NULL. They last as long as the census.
const char *const *sd_census_environment(const sd_census *census);

// Names the root of the tree. Call it once, before the first sample.
void sd_census_watch(sd_census *census, pid_t root);
// The same for a job, whose orphans then stay in sight.
void sd_census_watch_job(sd_census *census, const sd_job *job);

// Takes a sample after `trials` trials in all. A verdict needs 20 samples; a sample may stand for
// several trials, and growth is reported for one.
void sd_census_sample(sd_census *census, uint64_t trials);
// Takes a sample by the clock, `trials` being those known so far. These are judged only when there
// are too few of the others. With no trials at all, growth is reported for a second.
void sd_census_sample_by_time(sd_census *census, uint64_t trials);

// Adds the findings, whatever could not be seen, and the "series" detail. `rules` may be NULL.
void sd_census_judge(sd_census *census, const sd_leak_rules *rules, sd_report *report);
