// census.h: counts what every process of a tree holds, trial after trial, into a history.
// Use a census from one thread. Sampling reads /proc and shared memory, and waits for nobody.
//
//   sd_census_open, then start the command with sd_census_environment added to its own
//   sd_census_watch(census, pid)
//   after each trial or batch, once the tree is at rest: sd_census_sample(census, trials_so_far)
//   sd_leak_conclude(census, ...)
#pragma once

#include "leak/history.h"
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

// A process that uses CUDA's driver without the library that counts for it is then no gap.
void sd_census_accept_uncounted_cuda(sd_census *census);

// Names the root of the tree. Call it once, before the first sample.
void sd_census_watch(sd_census *census, pid_t root);
// The same for a job, whose orphans then stay in sight.
void sd_census_watch_job(sd_census *census, const sd_job *job);

// From now on, files made inside this folder are not counted. There is one such folder.
void sd_census_ignore_folder(sd_census *census, const char *folder);

// Takes a sample after `trials` trials in all. A verdict needs 20 samples; a sample may stand for
// several trials, and growth is reported for one.
void sd_census_sample(sd_census *census, uint64_t trials);
// Takes a sample by the clock, `trials` being those known so far. These are judged only when there
// are too few of the others. With no trials at all, growth is reported for a second.
void sd_census_sample_by_time(sd_census *census, uint64_t trials);
// The phase that the job has been in since the last sample, for the next one; NULL for none or
// many.
void sd_census_set_phase(sd_census *census, const char *phase);
// The trial at which the youngest living process was first seen that replaces no other; or 0.
uint64_t sd_census_latest_newcomer(const sd_census *census);

// Completes the history, and adds to the report what was missed. No sample may follow. The history
// is borrowed, and its stacks have no names yet.
const sd_history *sd_census_finish(sd_census *census, sd_report *report);
// Gives these stacks of the finished history their frames. It reads programs' files, and is slow.
void sd_census_name_stacks(sd_census *census, const sd_ids *stacks);
