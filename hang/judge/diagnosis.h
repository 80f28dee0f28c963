// diagnosis.h: the causes of a hang, as a pure function of a snapshot.
#pragma once

#include "hang/judge/graph.h"
#include "report/finding.h"

typedef enum sd_hang_kind {
  SD_STOPPED_PEER,
  SD_ORPHANED_LOCK,
  SD_LOCK_CYCLE,
  SD_FORK_LOST_THREADS,
  SD_HELD_OPEN,
  SD_NO_WAKER,
  SD_IPC_CYCLE,
  SD_SPIN,
  SD_TIMED_OUT,
} sd_hang_kind;

const char *sd_hang_kind_name(sd_hang_kind kind);

// Which hopes a diagnosis sets aside. Each includes those before it.
typedef enum sd_assumption {
  SD_ASSUME_NO_OUTSIDER, // only unasked-for outsiders: proven and likely hangs
  SD_ASSUME_NO_TIMEOUT,  // timeouts too: what is stuck until one of them rescues it
  SD_ASSUME_TIME_IS_UP   // heartbeats and strangers too: the best guess when time is up
} sd_assumption;

// A thread, and the edge by which its wait leads to the next one; NULL if there is none.
typedef struct sd_hang_link {
  const sd_hang_node *node;
  const sd_hang_edge *edge;
} sd_hang_link;
typedef SD_LIST(sd_hang_link) sd_chain;

typedef struct sd_cause {
  sd_hang_kind kind;
  sd_certainty certainty;
  sd_chain lead_in; // from the command's own thread up to the chain
  sd_chain chain;
  bool ring;                      // the last step leads back to the first
  sd_chain bystanders;            // stuck with them
  sd_hang_link key;               // the wait that the cause is about
  const sd_hang_process *culprit; // never NULL
  const sd_ended *death;          // that bears on it, or NULL
  double quiet_s;                 // since anyone involved made progress
  bool supervised;                // an ancestor may be about to kill them itself
} sd_cause;

enum { SD_CAUSES_MAX = 8 };

// It borrows the snapshot, which must not change meanwhile, other than in its stacks.
typedef struct sd_diagnosis {
  sd_graph graph;
  SD_LIST(sd_cause) causes;
} sd_diagnosis;

sd_diagnosis sd_diagnosis_begin(const sd_snapshot *snapshot, double stall_s);
// Replaces the causes. SD_ASSUME_TIME_IS_UP always gives one, which may be SD_TIMED_OUT.
void sd_diagnose(sd_diagnosis *diagnosis, sd_assumption assumption);
void sd_diagnosis_free(sd_diagnosis *diagnosis);
#define SD_AUTO_DIAGNOSIS SD_CLEANUP(sd_diagnosis_free) sd_diagnosis

// How much longer the cause must last before it is reported. INFINITY for a suspicion.
double sd_cause_time_left(const sd_cause *cause, double stall_s, bool ends_job);
