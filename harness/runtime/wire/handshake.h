// handshake.h: the bytes that open a connection to an RPC server.
// Like all of wire/, it does no I/O and keeps no state. Encoders append to `out`. Decoders look at
// the start of `in`, borrow from it, and return SD_NEED_MORE until it holds a whole message.
#pragma once

#include "base/bytes.h"

enum {
  MRT_RPC_MAGIC = 0xFF271, // opens a greeting, and is the answer that accepts one
  MRT_RPC_KEY_IN_USE = 0xFF272,
  MRT_RPC_KEY_MISMATCH = 0xFF273,
  MRT_GREETING_KEY_MAX = 1024,
};

// A greeting and its answer have one form: a status, then a key if the status is MRT_RPC_MAGIC.
typedef struct mrt_greeting {
  uint32_t status;
  sd_bytes key; // "client:KEY -timeout=10" or "server:KEY"
  size_t size;  // on the wire; after SD_NEED_MORE, the least that it can be
} mrt_greeting;

SD_MUST_USE sd_status mrt_greeting_decode(sd_bytes in, mrt_greeting *out, sd_error *err);
// `role` is "client" or "server". A `timeout_s` of 0 or INFINITY is left out.
void mrt_greeting_encode(sd_buffer *out, const char *role, const char *key, double timeout_s);
void mrt_refusal_encode(sd_buffer *out, uint32_t status);

// Whether the first word of the greeting's key is `role`, a colon and `key`.
bool mrt_greeting_names(const mrt_greeting *greeting, const char *role, const char *key);
// The seconds that -timeout= gives; INFINITY if it is absent or not a positive number.
double mrt_greeting_timeout(const mrt_greeting *greeting);
