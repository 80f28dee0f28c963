// piece.h: a run of bytes in one direction that belongs to at most one message.
#pragma once

#include "probe/proxy/ledger.h"

typedef enum sd_side { SD_CLIENT, SD_SERVER, SD_SIDE_COUNT } sd_side;

static inline sd_side sd_other_side(sd_side side) {
  return side == SD_CLIENT ? SD_SERVER : SD_CLIENT;
}

typedef struct sd_piece {
  size_t consumed; // of the input; 0 if more is needed first
  sd_bytes bytes;  // to pass on: those consumed, unless they were rewritten
  // With this piece it became known what its message is. The rest is set only then.
  bool identifies;
  uint64_t size;       // of the whole message
  uint64_t offset;     // of the piece in it
  bool is_packet;      // of an RPC session, and not a greeting or a tracker's message
  const char *kind;    // "greeting", "CallFunc", "Return", "REQUEST"
  const char *subject; // the kind of the request that it is or answers
  sd_request request;  // that request; outside a session's packets only the number is set
} sd_piece;
