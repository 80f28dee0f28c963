// campaign.h: one shard's run, as its threads share it. Each job is a thread that takes turns; the
// main thread shows the status, saves the state and watches the disk.
#pragma once

#include <pthread.h>
#include <stdatomic.h>

#include "fuzz/campaign/folder.h"
#include "fuzz/campaign/schedule.h"
#include "fuzz/fuzz.h"
#include "fuzz/triage/triage.h"

typedef struct sd_campaign sd_campaign;

typedef struct sd_worker {
  sd_campaign *campaign;
  pthread_t thread;
  int core; // for an engine that wants one
  // Under the campaign's lock.
  const sd_schedule_entry *entry; // NULL between turns
  bool is_examining;
  double runs_per_s;
} sd_worker;

struct sd_campaign {
  // Fixed while workers run.
  const sd_campaign_options *options;
  sd_subjects subjects;
  sd_campaign_folder folder;
  char *shard_path;
  int lock_fd;
  int64_t start_ns;
  double earlier_seconds; // of the runs before this one
  sd_worker *workers;
  int worker_count;

  atomic_bool is_stopping; // workers end their turns and take no more
  atomic_bool has_met_find;
  atomic_int busy_workers;

  pthread_mutex_t lock;
  sd_shard_state state;
  sd_schedule schedule;
  uint64_t random_state;
  size_t find_count;
  sd_strings news; // lines for the status to print

  pthread_mutex_t triage_lock; // taken before `lock`
  sd_triage triage;
};

static inline double sd_campaign_seconds(const sd_campaign *campaign) {
  return campaign->earlier_seconds + sd_seconds_since(campaign->start_ns);
}
static inline double sd_campaign_seconds_left(const sd_campaign *campaign) {
  return campaign->options->seconds - sd_seconds_since(campaign->start_ns);
}
// Records why the verdict cannot be clean. Takes the lock.
void sd_campaign_add_problem(sd_campaign *campaign, const char *format, ...) SD_PRINTF(2, 3);

// The thread of the sd_worker `argument`: takes turns until the schedule has none or the campaign
// stops.
void *sd_worker_main(void *argument);
// Examines and removes the folders of turns that an earlier run left, for this run's targets.
SD_MUST_USE sd_status sd_campaign_recover_turns(sd_campaign *campaign, sd_error *err);

// Collects what a turn grew, examines its failing inputs, and removes its folder unless that fails.
// `engine_output` may be NULL.
SD_MUST_USE sd_status sd_campaign_settle_turn(sd_campaign *campaign, const sd_run_setup *setup,
                                              const char *turn_folder, const char *engine_output,
                                              size_t *failing_count, sd_error *err);
