// schedule.h: whose turn is next, and for how long. It is weighted fair queueing with turns that
// double in length: shallow bugs fall early, and a long campaign seldom restarts an engine. It has
// no clock, and knows nothing of defects.
#pragma once

#include "fuzz/campaign/state.h"

// A lane's place in this run.
typedef struct sd_schedule_entry {
  const sd_subject *subject;
  sd_fuzz_lane *lane;
  double charged_s, turn_s; // so far, and for its next turn
  int turns;
  bool was_productive; // its latest turn reached new code
  bool is_broken;
} sd_schedule_entry;

typedef struct sd_schedule {
  SD_LIST(sd_schedule_entry) entries;
  double turn_s_max;
  size_t first; // where ties are broken from, so that shards start on different targets
} sd_schedule;

// Makes an entry for each program of each subject. It borrows the subjects and the state's lanes.
sd_schedule sd_schedule_new(const sd_subjects *subjects, sd_shard_state *state, double seconds,
                            int jobs, int shard);
void sd_schedule_free(sd_schedule *schedule);

// NULL when nothing is left to do. Once the time is used, a target that has had no turn still gets
// one of 0 seconds, in which its corpus runs.
sd_schedule_entry *sd_schedule_next(sd_schedule *schedule, double seconds_left, double *turn_s);
void sd_schedule_end_turn(const sd_schedule *schedule, sd_schedule_entry *entry, double planned_s,
                          double used_s, bool was_productive);
