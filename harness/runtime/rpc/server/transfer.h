// transfer.h: the payload of one copy, on its way between a connection and a buffer. Memory that
// the host can address is read and written in place; any other passes through a small stage.
#pragma once

#include "runtime/rpc/connection.h"
#include "runtime/rpc/server/requests.h"

// Zero is no transfer.
typedef struct mrt_payload_copy {
  uint64_t left;
  mrt_buffer *buffer; // borrowed from the holdings; NULL while a refused payload is skipped
  size_t offset;
  sd_buffer stage;
  sd_error error; // why `buffer` is NULL
} mrt_payload_copy;

// Checks the handle and the bounds, and waits for the device. After a failure a payload that is
// coming in must still be received, and is dropped.
SD_MUST_USE sd_status mrt_payload_start(mrt_payload_copy *transfer, const mrt_holdings *holdings,
                                        const mrt_request *request);

// Receives the next part. It fails only as the connection does; a device's failure leaves `buffer`
// NULL. `device_deadline` is on the real clock.
SD_MUST_USE sd_status mrt_payload_receive(mrt_payload_copy *transfer, mrt_connection *connection,
                                          sd_deadline deadline, sd_deadline device_deadline,
                                          sd_error *err);
// Makes the next part the payload of `connection`, which has nothing else to send after its `out`.
SD_MUST_USE sd_status mrt_payload_send(mrt_payload_copy *transfer, mrt_connection *connection,
                                       sd_deadline device_deadline, sd_error *err);
