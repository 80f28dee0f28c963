// episodes.h: the times that part of a job was stuck for longer than the stall time, and was then
// rescued: by an ancestor that ended it, or by a timeout of its own.
#pragma once

#include "hang/judge/diagnosis.h"
#include "process/proc.h"
#include "report/report.h"

typedef struct sd_episode_tally {
  sd_finding *first; // how the first of them looked
  int rescues;
  double lost_s;
} sd_episode_tally;

typedef struct sd_episode {
  size_t tally;
  pid_t key;     // the thread of the key wait
  sd_pids stuck; // it lasts until one of these moves
  double began_s, lasted_s;
} sd_episode;

// Zero is an empty one.
typedef struct sd_episodes {
  SD_LIST(sd_episode_tally) tallies;
  SD_LIST(sd_episode) open;
} sd_episodes;

void sd_episodes_free(sd_episodes *episodes);

// Closes those in which a thread has moved.
void sd_episodes_update(sd_episodes *episodes, const sd_snapshot *snapshot);
// The first cause that amounts to an episode and is not part of an open one; or NULL.
const sd_cause *sd_new_episode(const sd_episodes *episodes, const sd_diagnosis *diagnosis,
                               double stall_s);
// Returns its finding, borrowed, if it is the first of its sort; else NULL.
const sd_finding *sd_episodes_open(sd_episodes *episodes, const sd_diagnosis *diagnosis,
                                   const sd_cause *cause);

// Adds a warning for each certain hang that was rescued, and a `stall` for each kind of wait that
// timed out twice or more. If the job `ended` by itself, the open episodes were rescued too.
void sd_episodes_report(sd_episodes *episodes, bool ended, sd_report *report);
