// tracker.h: the messages of TVM's tracker. After both sides have sent the magic number, each is a
// length and that much JSON. A reply does not say what it answers.
#pragma once

#include <jansson.h>

#include "base/bytes.h"
#include "base/net.h"

enum {
  MRT_TRACKER_MAGIC = 0x2F271,
  MRT_TRACKER_MESSAGE_MAX = 1 << 20,
  MRT_KEY_MAX = 255, // of a device key or a match key
};

// The stock tracker drops a peer unless these four bytes arrive in one piece, and alone.
void mrt_tracker_magic_encode(sd_buffer *out);
SD_MUST_USE sd_status mrt_tracker_magic_decode(sd_bytes in, size_t *consumed, sd_error *err);

// Decodes the message at the start of `in`. On success the caller owns *out.
SD_MUST_USE sd_status mrt_tracker_message_decode(sd_bytes in, json_t **out, size_t *consumed,
                                                 sd_error *err);
// Takes over `message`. NULL, which Jansson gives for want of memory or of UTF-8, fails `out`.
void mrt_tracker_message_encode(sd_buffer *out, json_t *message);

typedef enum mrt_tracker_code {
  MRT_TRACKER_FAIL = -1,
  MRT_TRACKER_SUCCESS,
  MRT_TRACKER_PING,
  MRT_TRACKER_STOP,
  MRT_TRACKER_PUT,
  MRT_TRACKER_REQUEST,
  MRT_TRACKER_UPDATE_INFO,
  MRT_TRACKER_SUMMARY,
  MRT_TRACKER_PENDING_KEYS,
} mrt_tracker_code;

// The right to one session.
typedef struct mrt_ticket {
  sd_address address;
  char match_key[MRT_KEY_MAX + 1];
} mrt_ticket;

typedef struct mrt_tracker_request {
  mrt_tracker_code code;
  char key[MRT_KEY_MAX + 1]; // PUT, REQUEST: the device's; UPDATE_INFO: "server:KEY"; STOP's own
  // PUT; UPDATE_INFO uses its address. An empty host means the one that the connection comes from.
  mrt_ticket ticket;
  double priority; // REQUEST
} mrt_tracker_request;

SD_MUST_USE sd_status mrt_tracker_request_decode(sd_bytes in, mrt_tracker_request *out,
                                                 size_t *consumed, sd_error *err);
void mrt_tracker_request_encode(sd_buffer *out, const mrt_tracker_request *request);

// The reply to REQUEST.
SD_MUST_USE sd_status mrt_ticket_read(json_t *reply, mrt_ticket *out, sd_error *err);
void mrt_ticket_encode(sd_buffer *out, const mrt_ticket *ticket);

// Copies a key, and refuses one that is too long.
SD_MUST_USE sd_status mrt_key_copy(char out[MRT_KEY_MAX + 1], const char *key, sd_error *err);
