// queues.h: for each device key, the tickets on offer and the requests that wait. No I/O.
#pragma once

#include "runtime/wire/tracker.h"

// Whoever offers or waits. It must be withdrawn before it goes away.
typedef struct mrt_party {
  size_t entries; // its tickets on offer and its waiting requests
  void (*grant)(struct mrt_party *self, const mrt_ticket *ticket); // must not call back in here
} mrt_party;

// Zero is empty.
typedef struct mrt_queues {
  struct mrt_queue *first;
  size_t count;
} mrt_queues;

// Tickets go out oldest first: to the highest priority, and among equals to the first that asked.
SD_MUST_USE sd_status mrt_queues_offer(mrt_queues *queues, mrt_party *party, const char *key,
                                       const mrt_ticket *ticket, sd_error *err);
SD_MUST_USE sd_status mrt_queues_request(mrt_queues *queues, mrt_party *party, const char *key,
                                         double priority, sd_error *err);
void mrt_queues_withdraw(mrt_queues *queues, mrt_party *party);
// After every party has been withdrawn.
void mrt_queues_free(mrt_queues *queues);

// The caller owns each result, which is NULL when memory runs out.
json_t *mrt_queues_match_keys(const mrt_queues *queues, const mrt_party *party);
json_t *mrt_queues_summary(const mrt_queues *queues);
