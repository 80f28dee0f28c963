#include "runtime/rpc/receive.h"

sd_status mrt_receive_greeting(mrt_connection *connection, sd_deadline deadline, mrt_greeting *out,
                               sd_error *err) {
  for (;;) {
    sd_bytes input = mrt_connection_input(connection);
    sd_status status = mrt_greeting_decode(input, out, err);
    if (status != SD_NEED_MORE) return status;
    SD_TRY(mrt_connection_fill(connection, out->size - input.size, deadline, err));
  }
}

// The magic number if `reply` is NULL.
static sd_status receive_from_tracker(mrt_connection *connection, sd_deadline deadline,
                                      json_t **reply, sd_error *err) {
  for (;;) {
    size_t consumed = 0;
    sd_bytes input = mrt_connection_input(connection);
    sd_status status = reply ? mrt_tracker_message_decode(input, reply, &consumed, err)
                             : mrt_tracker_magic_decode(input, &consumed, err);
    if (status == SD_OK) mrt_connection_consume(connection, consumed);
    if (status != SD_NEED_MORE) return status;
    SD_TRY(mrt_connection_fill(connection, SIZE_MAX, deadline, err));
  }
}

sd_status mrt_receive_tracker_magic(mrt_connection *connection, sd_deadline deadline,
                                    sd_error *err) {
  return receive_from_tracker(connection, deadline, NULL, err);
}

sd_status mrt_receive_tracker_reply(mrt_connection *connection, sd_deadline deadline, json_t **out,
                                    sd_error *err) {
  return receive_from_tracker(connection, deadline, out, err);
}
