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
  SD_DEVICE_WAIT,
  SD_TIMED_OUT,
} sd_hang_kind;

const char *sd_hang_kind_name(sd_hang_kind kind);

// What was found at the key wait. Several patterns share a kind.
typedef enum sd_hang_pattern {
  SD_PATTERN_STOPPED,
  SD_PATTERN_LOCK_RING,
  SD_PATTERN_OWNER_GONE,
  SD_PATTERN_INHERITED_LOCK,
  SD_PATTERN_SHARED_LOCK_LEFT, // by a process that died
  SD_PATTERN_STALE_MARKER,
  SD_PATTERN_LOST_THREADS,
  SD_PATTERN_HELD_TURN,
  SD_PATTERN_HALF_MESSAGE,
  SD_PATTERN_KEPT_BY_ITSELF, // this and the next five say who keeps the other end open
  SD_PATTERN_KEPT_BY_ORPHAN,
  SD_PATTERN_KEPT_BY_SERVER,
  SD_PATTERN_KEPT_WITH_BOTH_ENDS,
  SD_PATTERN_KEPT_BY_SIBLING,
  SD_PATTERN_KEPT_BY_STANDBY,
  SD_PATTERN_FULL_BUFFER,
  SD_PATTERN_INPUT_LEFT_OPEN,
  SD_PATTERN_READ_RING,
  SD_PATTERN_PEERS_DISAGREE,
  SD_PATTERN_DEAD_END,
  SD_PATTERN_UNANSWERED,
  SD_PATTERN_BUSY_LOOP,
  SD_PATTERN_POLLER,
  SD_PATTERN_DEVICE_WAIT,
  SD_PATTERN_CALLBACK_RING,
  SD_PATTERN_NONE,
} sd_hang_pattern;

// Which wake sources a diagnosis sets aside.
typedef enum sd_assumption {
  SD_ASSUME_NO_OUTSIDER, // an unasked-for signal or client: proven and likely hangs
  SD_ASSUME_NO_TIMEOUT,  // timeouts too: what is stuck until one of them rescues it
  SD_ASSUME_NO_TIMER,    // heartbeats and strangers too: suspected hangs
  SD_ASSUME_TIME_IS_UP,  // the best guess, which may be SD_TIMED_OUT
} sd_assumption;

// A thread, and the edge by which its wait leads to the next one; NULL if there is none.
typedef struct sd_hang_link {
  const sd_hang_node *node;
  const sd_hang_edge *edge;
} sd_hang_link;
typedef SD_LIST(sd_hang_link) sd_chain;

typedef struct sd_cause {
  sd_hang_pattern pattern;
  sd_hang_kind kind;
  sd_certainty certainty; // that it is stuck
  bool is_seen;           // the facts show the pattern, which otherwise is only a possibility
  sd_chain lead_in;       // from the command's own thread up to the chain
  sd_chain chain;
  bool ring;                      // the last link leads back to the first
  sd_chain bystanders;            // stuck with them
  sd_hang_link key;               // the wait that the cause is about
  const sd_hang_process *culprit; // never NULL
  const sd_ended *death;          // that bears on the key wait, or NULL
  bool death_held_it;             // it is known to have held what is awaited
  double quiet_s;                 // since anyone involved made progress
  bool is_dispensable;            // the job may not need these threads
  const sd_hang_node *supervisor; // a thread of an ancestor that may end them itself, or NULL
  bool has_deadline;              // and that is in one timed wait, or awaits a sleeping child
} sd_cause;

enum { SD_CAUSES_MAX = 8 };

// It borrows the snapshot, which must not change meanwhile, other than in its stacks.
typedef struct sd_diagnosis {
  sd_graph graph;
  SD_LIST(sd_cause) causes;
  int64_t search_budget;
} sd_diagnosis;

sd_diagnosis sd_diagnosis_begin(const sd_snapshot *snapshot, double stall_s);
// Replaces the causes. SD_ASSUME_TIME_IS_UP always gives one.
void sd_diagnose(sd_diagnosis *diagnosis, sd_assumption assumption);
void sd_diagnosis_free(sd_diagnosis *diagnosis);
#define SD_AUTO_DIAGNOSIS SD_CLEANUP(sd_diagnosis_free) sd_diagnosis

typedef struct sd_patience {
  double stall_s; // for a likely hang
  double grace_s; // for a child whose ancestor polls or runs
  bool ends_job;  // else it is only reported
} sd_patience;

// How much longer the cause must last before it is a verdict. INFINITY for a suspicion, and while
// an ancestor's deadline has yet to come.
double sd_cause_time_left(const sd_cause *cause, const sd_patience *patience);
