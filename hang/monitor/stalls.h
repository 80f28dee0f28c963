// stalls.h: counts the times that a job was stuck until one of its own timeouts rescued it.
#pragma once

#include "hang/judge/diagnosis.h"
#include "process/proc.h"
#include "report/report.h"

typedef struct sd_stall_tally {
  int count;
  double lost_s;
  sd_finding *first; // how the first of them looked
} sd_stall_tally;

// Zero is an empty one.
typedef struct sd_stalls {
  sd_stall_tally tallies[SD_TIMED_OUT];
  sd_pids stuck; // the threads of the stall in progress; empty if there is none
  sd_hang_kind kind;
  double began_s, lasted_s;
} sd_stalls;

void sd_stalls_free(sd_stalls *stalls);

// Ends the stall in progress if one of its threads has moved. Says whether a new one could begin.
bool sd_stalls_update(sd_stalls *stalls, const sd_snapshot *snapshot, double stall_s);
// The cause, in a diagnosis through SD_ASSUME_NO_TIMEOUT, that amounts to a stall; or NULL.
const sd_cause *sd_stalled_cause(const sd_diagnosis *diagnosis, double stall_s);
void sd_stalls_begin(sd_stalls *stalls, const sd_diagnosis *diagnosis, double stall_s);

// Adds a warning for each kind that happened twice or more. If the job `ended` by itself, a stall
// in progress was rescued too.
void sd_stalls_report(sd_stalls *stalls, bool ended, sd_report *report);
