// tracker.h: a client's side of a conversation with a tracker. Calls block as the link allows.
#pragma once

#include "base/json.h"
#include "probe/client/link.h"
#include "runtime/wire/tracker.h"

// Connects, and exchanges the magic numbers; that is the link's first message.
SD_MUST_USE sd_status sd_tracker_connect(sd_link *link, const sd_address *address, sd_error *err);
// `key` is for a REQUEST, and at most MRT_KEY_MAX bytes long.
SD_MUST_USE sd_status sd_tracker_ask(sd_link *link, mrt_tracker_code code, const char *key,
                                     sd_error *err);
// The caller owns *reply.
SD_MUST_USE sd_status sd_tracker_receive(sd_link *link, json_t **reply, sd_error *err);

// What the tracker's summary says of one key.
typedef struct sd_queue_state {
  int64_t free, pending, listed;
  bool lists_server;    // the one that was asked about
  char known_keys[160]; // of all the listed servers, for a message
} sd_queue_state;

SD_MUST_USE sd_status sd_tracker_summary(sd_link *link, const char *key, const sd_address *server,
                                         sd_queue_state *out, sd_error *err);
