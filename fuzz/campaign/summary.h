// summary.h: shards as one report. A run's report is the summary of its own shard.
#pragma once

#include "fuzz/campaign/state.h"
#include "fuzz/job/search.h"
#include "fuzz/triage/finds.h"
#include "report/report.h"

// Zero but for `report`, which it borrows, to begin with.
typedef struct sd_summary {
  sd_report *report;
  sd_shard_state totals;
  int shard_count;
  bool is_of_job;
  sd_job_search search;
} sd_summary;

void sd_summary_free(sd_summary *summary);
#define SD_AUTO_SUMMARY SD_CLEANUP(sd_summary_free) sd_summary

// Moves the finds into the report, other than causes that it has. `shard` is 0 if it is the only
// one.
void sd_summary_add_shard(sd_summary *summary, int shard, const sd_shard_state *state,
                          sd_finds *finds);
// For a shard of `fuzz job`, besides that.
void sd_summary_add_search(sd_summary *summary, const sd_job_search *search);
void sd_summary_finish(sd_summary *summary);

typedef struct sd_duration_text {
  char text[32];
} sd_duration_text;
// "12 s", "3 min 20 s" or "8 h 5 min".
sd_duration_text sd_short_duration(double seconds);
