// connection.h: one end of a stream, with its buffers. Use it from one thread at a time.
// After SD_TIMEOUT nothing is lost, and the same call may be made again.
#pragma once

#include "base/bytes.h"
#include "runtime/rpc/transport.h"

// Start one as {transport, fd}; it is closed while `fd` is -1.
typedef struct mrt_connection {
  const mrt_transport *transport;
  int fd;
  sd_buffer out;    // append here, then flush
  sd_bytes payload; // borrowed until flushed; sent after `out`, without a copy
  // The rest is private.
  sd_buffer sending;
  struct iovec unsent[2];
  sd_buffer in;
  size_t in_taken;
} mrt_connection;

SD_MUST_USE sd_status mrt_connection_open(mrt_connection *connection,
                                          const mrt_transport *transport, const sd_address *address,
                                          sd_deadline deadline, sd_error *err);
// Frees the buffers and gives the descriptor to the caller.
int mrt_connection_detach(mrt_connection *connection);
void mrt_connection_close(mrt_connection *connection);

// What has arrived and is not consumed. The bytes stay in place until the next fill.
sd_bytes mrt_connection_input(const mrt_connection *connection);
void mrt_connection_consume(mrt_connection *connection, size_t size);
// Receives between one and `size_max` more bytes. The buffer grows only with what really arrives.
SD_MUST_USE sd_status mrt_connection_fill(mrt_connection *connection, size_t size_max,
                                          sd_deadline deadline, sd_error *err);
// Moves between one and `size` bytes of input to `data`: what has arrived, else from the network.
SD_MUST_USE sd_status mrt_connection_read(mrt_connection *connection, void *data, size_t size,
                                          sd_deadline deadline, size_t *got, sd_error *err);

bool mrt_connection_has_output(const mrt_connection *connection);
SD_MUST_USE sd_status mrt_connection_flush(mrt_connection *connection, sd_deadline deadline,
                                           sd_error *err);
