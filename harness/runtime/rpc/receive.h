// receive.h: whole messages from a connection. After SD_TIMEOUT a call may be made again.
#pragma once

#include "runtime/rpc/connection.h"
#include "runtime/wire/handshake.h"
#include "runtime/wire/tracker.h"

// Reads nothing past the greeting, so that another process can take the descriptor over. It stays
// unconsumed, and `out` borrows from it.
SD_MUST_USE sd_status mrt_receive_greeting(mrt_connection *connection, sd_deadline deadline,
                                           mrt_greeting *out, sd_error *err);
SD_MUST_USE sd_status mrt_receive_tracker_magic(mrt_connection *connection, sd_deadline deadline,
                                                sd_error *err);
// On success the caller owns *out.
SD_MUST_USE sd_status mrt_receive_tracker_reply(mrt_connection *connection, sd_deadline deadline,
                                                json_t **out, sd_error *err);
