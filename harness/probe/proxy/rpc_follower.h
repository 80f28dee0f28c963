// rpc_follower.h: follows the two byte streams of an RPC connection, however they are split, and
// keeps its ledger. It does no I/O, never holds bytes back, and keeps only the start of each
// packet.
#pragma once

#include "base/memory.h"
#include "probe/proxy/piece.h"

typedef struct sd_framing {
  bool is_greeted;
  bool is_identified;
  sd_buffer head;
  uint64_t size; // of the current message; while that is unknown, the least that it can be
  uint64_t seen;
} sd_framing;

// Zero is a new connection. It owns what it points to.
typedef struct sd_rpc_follower {
  sd_framing sides[2];
  sd_ledger ledger;
  mrt_dialect dialect;
  bool knows_dialect;
  SD_LIST(sd_request) unanswered;
  uint64_t request_count;
  bool is_foreign;           // not TVM's RPC: nothing more is looked at
  bool has_session;          // InitServer was answered
  bool saw_shutdown;         // from the client
  bool has_expired;          // the server said that the session timed out
  uint64_t unreadable_count; // packets that the ledger had to do without
} sd_rpc_follower;

void sd_rpc_follower_free(sd_rpc_follower *follower);

// Takes the first piece of `bytes`, which must not be empty, and always consumes some.
void sd_rpc_follower_feed(sd_rpc_follower *follower, sd_side from, sd_bytes bytes, int64_t now_ns,
                          sd_piece *out);

// Whether a message is under way, or a request has no reply yet.
bool sd_rpc_follower_is_busy(const sd_rpc_follower *follower);
// Whether the client has asked for a session, and not yet got it.
bool sd_rpc_follower_is_waiting(const sd_rpc_follower *follower);
