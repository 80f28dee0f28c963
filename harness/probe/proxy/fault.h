// fault.h: the faults that the proxy injects, and which messages they strike. No I/O, no clock.
#pragma once

#include "base/memory.h"
#include "probe/proxy/piece.h"

typedef enum sd_action { SD_ACTION_NONE, SD_CUT, SD_STALL, SD_DELAY, SD_FRAGMENT } sd_action;
const char *sd_action_name(sd_action action);

// What happens to one message.
typedef struct sd_effect {
  sd_action action;
  double seconds;       // of a stall or delay; INFINITY for a stall that never ends
  size_t fragment_size; // in bytes
  bool inside;          // half-way through the message, and not before it
} sd_effect;

typedef struct sd_proxy_fault {
  const char *text; // borrowed
  sd_effect effect; // with a seed, no action means any
  bool strikes_side[2];
  uint64_t packet, connection; // 0 for any
  char operation[SD_NAME_SIZE];
  uint64_t nth;   // the first match that is struck
  uint64_t times; // how many are
  bool has_seed;
  uint64_t seed;
  double rate;
  uint64_t matched, struck;
} sd_proxy_fault;
typedef SD_LIST(sd_proxy_fault) sd_proxy_faults;

// Reads "cut,op=upload,inside" or "seed=7".
SD_MUST_USE sd_status sd_proxy_fault_parse(const char *text, sd_proxy_fault *out, sd_error *err);

// The effect of the gravest fault that strikes the message which this piece identifies. A seeded
// choice depends only on the connection's and the message's numbers, so it repeats.
sd_effect sd_proxy_faults_choose(sd_proxy_faults *faults, uint64_t connection, sd_side from,
                                 const sd_piece *piece);
