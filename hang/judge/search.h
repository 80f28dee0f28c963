// search.h: following waits through the stuck part of the graph. Shared by the rules.
#pragma once

#include "hang/judge/diagnosis.h"

typedef struct sd_hang_judge {
  sd_diagnosis *diagnosis;
  const sd_graph *graph;
  const sd_snapshot *snapshot;
  bool time_is_up;
  unsigned set_aside; // wake sources that do not count
  double still_min_s; // for how long a thread must not have run, to be the subject of a cause
} sd_hang_judge;

static inline bool sd_is_stuck(const sd_hang_judge *judge, const sd_hang_node *node) {
  return !(node->wakes & ~judge->set_aside);
}
// A new client could end the wait, so it is no hang without further evidence.
static inline bool sd_may_be_idle(const sd_hang_node *node) { return node->wakes & SD_WAKE_CLIENT; }

// By default a wait leads to the one thread that is meant to end it.
enum {
  SD_SEARCH_ALL_THREADS = 1,  // to every thread of that process too
  SD_SEARCH_MEMORY = 2,       // from a futex with no owner to all who could raise it
  SD_SEARCH_PAST_SERVERS = 4, // from a listening thread to its clients
  SD_SEARCH_UNSTUCK = 8,      // to threads that are not stuck
  SD_SEARCH_WIDE = SD_SEARCH_ALL_THREADS | SD_SEARCH_MEMORY,
};

typedef struct sd_visit {
  const sd_hang_node *node;
  size_t from;              // the index of the visit that led here
  const sd_hang_edge *edge; // of that visit's node; NULL for a start
  bool direct;              // a start waits for this very thread, and not for whichever moves
} sd_visit;

// Breadth first, over threads. The first visits are the starts.
typedef struct sd_search {
  SD_LIST(sd_visit) visits;
  sd_visit back; // the first way back to the first start; `node` is NULL if there is none
} sd_search;

// All the searches of one diagnosis share a budget that is linear in the graph's size. Once it is
// spent, a search finds only its starts.
sd_search sd_search_from(const sd_hang_judge *judge, const sd_hang_node *start, unsigned flags);
// Everything that the starts wait for directly, and after that whatever `flags` add.
sd_search sd_search_below(const sd_hang_judge *judge, const sd_chain *starts, unsigned flags);
void sd_search_free(sd_search *search);
#define SD_AUTO_SEARCH SD_CLEANUP(sd_search_free) sd_search

// Appends the links that lead to a visit, without that visit's own.
void sd_search_trace(const sd_search *search, const sd_visit *visit, sd_chain *out);

// The thread that is meant to answer along an edge.
const sd_hang_node *sd_partner(const sd_graph *graph, const sd_hang_edge *edge);
// The edge on which a thread is blocked writing, or waits for an answer from a server; or NULL.
const sd_hang_edge *sd_blocked_write(const sd_hang_node *node);
const sd_hang_edge *sd_open_request(const sd_hang_judge *judge, const sd_hang_node *node);
bool sd_waits_on_private_futex(const sd_hang_node *node);
