// message.h: what a pool, its manager and its workers say to each other. It does no I/O.
// Both ends are the same program, so the format is never stored and has no version.
#pragma once

#include "runtime/object/containers.h"

enum { MRT_MESSAGE_HEAD = 20, MRT_MESSAGE_BODY_MAX = 1 << 30, MRT_NESTING_MAX = 16 };

typedef enum mrt_message_kind {
  // From a pool to a worker.
  MRT_MESSAGE_RUN,  // body: a request; number: the timeout in nanoseconds, or INT64_MAX
  MRT_MESSAGE_EXIT, //
  // From a worker. A run gets STARTED, then one of the next three, then READY or SPENT.
  MRT_MESSAGE_STARTED,
  MRT_MESSAGE_RESULT, // body: a value
  MRT_MESSAGE_FAILED, // number: a status; body: its message
  MRT_MESSAGE_TIMED_OUT,
  MRT_MESSAGE_READY,
  MRT_MESSAGE_SPENT,
  // Between a pool and its manager, about the worker in `slot`. See host.h.
  MRT_MESSAGE_SPAWN, // body: the name
  MRT_MESSAGE_BYTES,
  MRT_MESSAGE_SIGNAL_WORKER, // number: the signal
  MRT_MESSAGE_SIGNAL_GROUP,
  MRT_MESSAGE_RELEASE,
  MRT_MESSAGE_ENDED, // body: how
  MRT_MESSAGE_KINDS,
} mrt_message_kind;

typedef struct mrt_message {
  mrt_message_kind kind;
  uint32_t slot;
  int64_t number;
  sd_bytes body; // borrowed
} mrt_message;

// A message is its head and then its body, which the caller keeps within the limit.
void mrt_message_encode_head(const mrt_message *message, uint8_t out[MRT_MESSAGE_HEAD]);
// Appends both. The caller checks `out`.
void mrt_message_encode(const mrt_message *message, sd_buffer *out);

// Decodes the first message, which takes MRT_MESSAGE_HEAD + out->body.size bytes. A body over the
// limit is refused from its head alone. SD_NEED_MORE until all of it is there.
SD_MUST_USE sd_status mrt_message_decode(sd_bytes in, mrt_message *out, sd_error *err);

// Collects a stream's bytes and hands out its messages. Zero is an empty inbox.
typedef struct mrt_inbox {
  sd_buffer bytes;
  size_t taken;
} mrt_inbox;

SD_MUST_USE sd_status mrt_inbox_add(mrt_inbox *inbox, sd_bytes bytes, sd_error *err);
// As mrt_message_decode. The body is valid until bytes are added.
SD_MUST_USE sd_status mrt_inbox_next(mrt_inbox *inbox, mrt_message *out, sd_error *err);
void mrt_inbox_free(mrt_inbox *inbox);

// Appends a value that makes sense in another process: a scalar, a type, a device, text, bytes, or
// an array of those. Anything else is refused, and so is an `out` that outgrows a message's body.
SD_MUST_USE sd_status mrt_value_encode(mrt_value value, sd_buffer *out, sd_error *err);

// `in` must hold exactly one value, which the caller then owns.
SD_MUST_USE sd_status mrt_value_decode(sd_bytes in, mrt_value *out, sd_error *err);
