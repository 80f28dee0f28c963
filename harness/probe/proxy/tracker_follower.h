// tracker_follower.h: follows a connection to a tracker, and points the tickets in it at the proxy,
// which clients would otherwise bypass. It does no I/O, and passes messages on only when whole.
#pragma once

#include "probe/proxy/piece.h"
#include "runtime/wire/tracker.h"

// Changes the address of a ticket for a device with this key, or returns false.
typedef bool sd_redirect(void *context, const char *key, sd_address *address);

// Zero but for the first two fields is a new connection.
typedef struct sd_tracker_follower {
  sd_redirect *redirect;
  void *context;
  bool is_greeted[2];
  bool is_foreign; // nothing more is looked at
  uint64_t request_count;
  const char *last_request;
  size_t awaited_tickets;
  char key[MRT_KEY_MAX + 1]; // that they are for
  sd_buffer rewritten;
} sd_tracker_follower;

void sd_tracker_follower_free(sd_tracker_follower *follower);

// Takes the first piece of `bytes`, which must not be empty. Rewritten bytes last until the next
// call for the same side.
void sd_tracker_follower_feed(sd_tracker_follower *follower, sd_side from, sd_bytes bytes,
                              sd_piece *out);
