#include "runtime/rpc/tracker/queues.h"

#include <utlist.h>

#include "runtime/rpc/tracker/tracker.h"

// An empty queue stays in the summary, as scripts expect, until there are this many queues.
enum { QUEUES_KEPT = 1024 };

typedef struct entry {
  struct entry *prev, *next;
  mrt_party *party;
  double priority;     // of a request
  mrt_ticket ticket[]; // one, in an offer
} entry;

typedef struct mrt_queue {
  struct mrt_queue *prev, *next;
  entry *offers, *requests; // at least one of them is empty
  char key[];
} mrt_queue;

static void remove_queue(mrt_queues *queues, mrt_queue *queue) {
  // NOLINTNEXTLINE(clang-analyzer-core.NullDereference): it cannot know that the list is whole
  DL_DELETE(queues->first, queue);
  queues->count--;
  free(queue);
}

static mrt_queue *queue_for(mrt_queues *queues, const char *key) {
  mrt_queue *unused = NULL;
  for (mrt_queue *queue = queues->first; queue; queue = queue->next) {
    if (strcmp(queue->key, key) == 0) return queue;
    if (!unused && !queue->offers && !queue->requests) unused = queue;
  }
  if (unused && queues->count >= QUEUES_KEPT) remove_queue(queues, unused);
  size_t key_size = strlen(key) + 1;
  mrt_queue *queue = calloc(1, sizeof *queue + key_size);
  if (!queue) return NULL;
  memcpy(queue->key, key, key_size);
  DL_APPEND(queues->first, queue);
  queues->count++;
  return queue;
}

static void remove_entry(entry **list, entry *each) {
  each->party->entries--;
  DL_DELETE(*list, each);
  free(each);
}

static void insert_by_priority(entry **list, entry *added) {
  entry *ahead = *list ? (*list)->prev : NULL;
  while (ahead && ahead->priority < added->priority) ahead = ahead == *list ? NULL : ahead->prev;
  DL_APPEND_ELEM(*list, ahead, added);
}

// An offer if there is a `ticket`, else a request.
static sd_status add_entry(mrt_queues *queues, mrt_party *party, const char *key,
                           const mrt_ticket *ticket, double priority, sd_error *err) {
  if (party->entries == MRT_TRACKER_ENTRIES_PER_PEER_MAX)
    return sd_fail(err, SD_LIMIT, "it has %d tickets and requests outstanding, which is the limit",
                   MRT_TRACKER_ENTRIES_PER_PEER_MAX);
  mrt_queue *queue = queue_for(queues, key);
  entry *added = queue ? malloc(sizeof *added + (ticket ? sizeof *ticket : 0)) : NULL;
  if (!added) return sd_fail(err, SD_NO_MEMORY, "out of memory for a queue");
  *added = (entry){.party = party, .priority = priority};
  if (ticket) *added->ticket = *ticket;
  party->entries++;
  insert_by_priority(ticket ? &queue->offers : &queue->requests, added);
  if (!queue->offers || !queue->requests) return SD_OK;
  queue->requests->party->grant(queue->requests->party, queue->offers->ticket);
  remove_entry(&queue->offers, queue->offers);
  remove_entry(&queue->requests, queue->requests);
  return SD_OK;
}

sd_status mrt_queues_offer(mrt_queues *queues, mrt_party *party, const char *key,
                           const mrt_ticket *ticket, sd_error *err) {
  return add_entry(queues, party, key, ticket, 0, err);
}

sd_status mrt_queues_request(mrt_queues *queues, mrt_party *party, const char *key, double priority,
                             sd_error *err) {
  return add_entry(queues, party, key, NULL, priority, err);
}

static void withdraw_from(entry **list, const mrt_party *party) {
  entry *each = NULL, *later = NULL;
  DL_FOREACH_SAFE(*list, each, later) {
    if (each->party == party) remove_entry(list, each);
  }
}

void mrt_queues_withdraw(mrt_queues *queues, mrt_party *party) {
  for (mrt_queue *queue = queues->first; queue && party->entries > 0; queue = queue->next) {
    withdraw_from(&queue->offers, party);
    withdraw_from(&queue->requests, party);
  }
}

void mrt_queues_free(mrt_queues *queues) {
  while (queues->first) remove_queue(queues, queues->first);
}

json_t *mrt_queues_match_keys(const mrt_queues *queues, const mrt_party *party) {
  json_auto_t *keys = json_array();
  for (const mrt_queue *queue = queues->first; queue; queue = queue->next)
    for (const entry *offer = queue->offers; offer; offer = offer->next)
      if (offer->party == party &&
          json_array_append_new(keys, json_string(offer->ticket->match_key)) != 0)
        return NULL;
  return SD_MOVE(keys);
}

static int count_entries(const entry *list) {
  int count = 0;
  for (; list; list = list->next) count++;
  return count;
}

json_t *mrt_queues_summary(const mrt_queues *queues) {
  json_auto_t *summary = json_object();
  for (const mrt_queue *queue = queues->first; queue; queue = queue->next) {
    json_t *counts = json_pack("{si si}", "free", count_entries(queue->offers), "pending",
                               count_entries(queue->requests));
    if (json_object_set_new(summary, queue->key, counts) != 0) return NULL;
  }
  return SD_MOVE(summary);
}
