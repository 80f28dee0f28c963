// seeds.h: turning a trace (see trace.h) into inputs for the fuzzers. No I/O.
#pragma once

#include "base/memory.h"
#include "probe/proxy/piece.h"

// A conversation is the bytes of one connection as runs: a byte that is odd for the server's side,
// a 16-bit little-endian size, and that many bytes. Any bytes are one, since the last run may be
// cut short. It is the input of the `ledger` fuzz target.
typedef struct sd_run_of_bytes {
  sd_side from;
  sd_bytes bytes;
} sd_run_of_bytes;
// Takes the next run off the conversation. False at its end.
bool sd_conversation_next(sd_bytes *conversation, sd_run_of_bytes *out);

typedef SD_LIST(sd_buffer) sd_seeds;
void sd_seeds_free(sd_seeds *seeds);
#define SD_AUTO_SEEDS SD_CLEANUP(sd_seeds_free) sd_seeds

// Appends the conversation of each connection, in order of number. An error names the line.
SD_MUST_USE sd_status sd_trace_conversations(sd_bytes trace, sd_seeds *out, sd_error *err);
// Appends each whole greeting, packet or tracker's message of at most `size_max` bytes.
void sd_conversation_messages(sd_bytes conversation, size_t size_max, sd_seeds *out);
