#include "runtime/rpc/connection.h"

#include "runtime/defect.h"

enum { READ_SIZE_MIN = 4096, KEPT_CAPACITY_MAX = 1 << 20 };

sd_status mrt_connection_open(mrt_connection *connection, const mrt_transport *transport,
                              const sd_address *address, sd_deadline deadline, sd_error *err) {
  *connection = (mrt_connection){transport, -1};
  SD_TRY(transport->connect_start(transport, address, &connection->fd, err));
  if (transport->wait(transport, connection->fd, POLLOUT, deadline, err) == SD_OK &&
      transport->connect_finish(transport, connection->fd, err) == SD_OK)
    return SD_OK;
  mrt_connection_close(connection);
  return sd_wrap(err, "cannot connect to %s", sd_address_format(address).text);
}

int mrt_connection_detach(mrt_connection *connection) {
  int fd = connection->fd;
  sd_buffer_free(&connection->out);
  sd_buffer_free(&connection->sending);
  sd_buffer_free(&connection->in);
  *connection = (mrt_connection){connection->transport, -1};
  return fd;
}

void mrt_connection_close(mrt_connection *connection) {
  int fd = mrt_connection_detach(connection);
  if (fd >= 0 && connection->transport) connection->transport->close(connection->transport, fd);
}

// One large file must not leave its buffer behind for the rest of a session.
static void empty_buffer(sd_buffer *buffer) {
  if (buffer->capacity > KEPT_CAPACITY_MAX) sd_buffer_free(buffer);
  else sd_buffer_clear(buffer);
}

sd_bytes mrt_connection_input(const mrt_connection *connection) {
  const sd_buffer *in = &connection->in;
  if (!in->data) return sd_bytes_of("");
  return (sd_bytes){in->data + connection->in_taken, in->size - connection->in_taken};
}

void mrt_connection_consume(mrt_connection *connection, size_t size) {
  connection->in_taken += size;
}

sd_status mrt_connection_fill(mrt_connection *connection, size_t size_max, sd_deadline deadline,
                              sd_error *err) {
  sd_buffer *in = &connection->in;
  if (connection->in_taken == in->size) empty_buffer(in);
  else sd_buffer_consume(in, connection->in_taken);
  connection->in_taken = 0;
  size_t size = in->size < READ_SIZE_MIN ? READ_SIZE_MIN : in->size, got = 0;
  if (size > size_max) size = size_max;
  uint8_t *room = sd_buffer_reserve(in, size);
  if (!room) return sd_buffer_check(in, err);
  const mrt_transport *transport = connection->transport;
  SD_TRY(transport->receive(transport, connection->fd, room, size, deadline, &got, err));
  sd_buffer_commit(in, got);
  return SD_OK;
}

sd_status mrt_connection_read(mrt_connection *connection, void *data, size_t size,
                              sd_deadline deadline, size_t *got, sd_error *err) {
  sd_bytes input = mrt_connection_input(connection);
  const mrt_transport *transport = connection->transport;
  if (input.size == 0)
    return transport->receive(transport, connection->fd, data, size, deadline, got, err);
  *got = size < input.size ? size : input.size;
  memcpy(data, input.data, *got);
  mrt_connection_consume(connection, *got);
  return SD_OK;
}

static bool is_sending(const mrt_connection *connection) {
  return connection->unsent[0].iov_len > 0 || connection->unsent[1].iov_len > 0;
}

bool mrt_connection_has_output(const mrt_connection *connection) {
  return is_sending(connection) || connection->out.size > 0 || connection->out.failed ||
         connection->payload.size > 0;
}

// The two buffers trade places, so that appending cannot move bytes that are partly sent.
static void start_sending(mrt_connection *connection) {
  sd_buffer spare = connection->sending;
  connection->sending = connection->out;
  connection->out = spare;
  connection->unsent[0] = (struct iovec){connection->sending.data, connection->sending.size};
  connection->unsent[1] =
      (struct iovec){(void *)connection->payload.data, connection->payload.size};
  connection->payload = (sd_bytes){0};
}

static void mark_sent(struct iovec *pieces, size_t sent) {
  for (struct iovec *piece = pieces; sent > 0; piece++) {
    size_t size = sent < piece->iov_len ? sent : piece->iov_len;
    sent -= size;
    piece->iov_len -= size;
    if (MRT_DEFECT(SHORT_SEND_REPEATS_BYTES)) continue;
    piece->iov_base = (uint8_t *)piece->iov_base + size;
  }
}

sd_status mrt_connection_flush(mrt_connection *connection, sd_deadline deadline, sd_error *err) {
  const mrt_transport *transport = connection->transport;
  SD_TRY(sd_buffer_check(&connection->out, err));
  while (mrt_connection_has_output(connection)) {
    if (!is_sending(connection)) start_sending(connection);
    struct iovec *pieces = &connection->unsent[connection->unsent[0].iov_len == 0];
    size_t count = pieces == connection->unsent && pieces[1].iov_len > 0 ? 2 : 1, sent = 0;
    SD_TRY(transport->send(transport, connection->fd, pieces, count, deadline, &sent, err));
    mark_sent(pieces, sent);
    if (!is_sending(connection)) empty_buffer(&connection->sending);
  }
  return SD_OK;
}
