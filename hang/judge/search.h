// search.h: following waits through the stuck part of the graph. Shared by the rules.
#pragma once

#include "hang/judge/diagnosis.h"

typedef struct sd_hang_judge {
  sd_diagnosis *diagnosis;
  const sd_graph *graph;
  const sd_snapshot *snapshot;
  sd_assumption assumption;
  unsigned set_aside; // hopes that do not count
} sd_hang_judge;

static inline bool sd_is_stuck(const sd_hang_judge *judge, const sd_hang_node *node) {
  return !(node->wakes & ~judge->set_aside);
}
// A new client could end the wait, so it is no hang without further evidence.
static inline bool sd_may_be_idle(const sd_hang_node *node) { return node->wakes & SD_WAKE_CLIENT; }

enum {
  // By default a wait leads to the one thread that is meant to end it. This follows all that could.
  SD_SEARCH_WIDE = 1,
  SD_SEARCH_PAST_SERVERS = 2, // goes on from a listening thread to its clients
  SD_SEARCH_UNSTUCK = 4,      // includes threads that are not stuck
};

typedef struct sd_visit {
  const sd_hang_node *node;
  size_t from;              // the index of the visit that led here
  const sd_hang_edge *edge; // of that visit's node
} sd_visit;

// Breadth first, over threads. The first visit is the start.
typedef struct sd_search {
  SD_LIST(sd_visit) visits;
  sd_visit back; // the first way back to the start; `node` is NULL if there is none
} sd_search;

sd_search sd_search_from(const sd_hang_judge *judge, const sd_hang_node *start, unsigned flags);
void sd_search_free(sd_search *search);
#define SD_AUTO_SEARCH SD_CLEANUP(sd_search_free) sd_search

// NULL if the search did not reach it.
const sd_visit *sd_search_find(const sd_search *search, const sd_hang_node *node);
// Appends the steps that lead to a visit, without that visit's own.
void sd_search_trace(const sd_search *search, const sd_visit *visit, sd_chain *out);

// The thread that is meant to answer along an edge.
const sd_hang_node *sd_partner(const sd_hang_edge *edge);
// The edge on which a thread is blocked writing, or waits for an answer from a server; or NULL.
const sd_hang_edge *sd_blocked_write(const sd_hang_node *node);
const sd_hang_edge *sd_open_request(const sd_hang_judge *judge, const sd_hang_node *node);
bool sd_waits_for_exit(const sd_hang_node *waiter, const sd_hang_node *home);
// Whether its parent waits for this process in any way.
bool sd_is_awaited(const sd_hang_judge *judge, const sd_hang_node *home);
// The latest death of a child of `parent` since `witness` started, or NULL. A violent one wins.
const sd_ended *sd_death_since(const sd_hang_judge *judge, pid_t parent,
                               const sd_hang_process *witness);

// Appends a cause whose chain is empty. Its address holds until the next one.
sd_cause *sd_add_cause(const sd_hang_judge *judge, sd_hang_kind kind, sd_hang_link key,
                       const sd_hang_process *culprit);
// The same, with the key as its whole chain and its process as the culprit.
sd_cause *sd_add_lone_cause(const sd_hang_judge *judge, sd_hang_kind kind,
                            const sd_hang_node *node);
