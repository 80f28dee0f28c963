// tracker_client.h: a client's connection to a tracker. mrt_session_request is the usual way in.
// Close the connection with mrt_connection_close, which also withdraws a waiting request.
#pragma once

#include "runtime/rpc/connection.h"
#include "runtime/wire/tracker.h"

// On failure `tracker` is left closed.
SD_MUST_USE sd_status mrt_tracker_connect(mrt_connection *tracker, const mrt_transport *transport,
                                          const sd_address *address, sd_deadline deadline,
                                          sd_error *err);

// Joins the queue for a device. Awaiting the ticket may be repeated after SD_TIMEOUT.
SD_MUST_USE sd_status mrt_tracker_ask(mrt_connection *tracker, const char *key, double priority,
                                      sd_deadline deadline, sd_error *err);
SD_MUST_USE sd_status mrt_tracker_await(mrt_connection *tracker, sd_deadline deadline,
                                        mrt_ticket *out, sd_error *err);

typedef struct mrt_queue_summary {
  size_t servers; // busy or not
  size_t free;
  size_t pending;
} mrt_queue_summary;

// Not while a request waits on this connection: the replies could not be told apart.
SD_MUST_USE sd_status mrt_tracker_summary(mrt_connection *tracker, const char *key,
                                          sd_deadline deadline, mrt_queue_summary *out,
                                          sd_error *err);
