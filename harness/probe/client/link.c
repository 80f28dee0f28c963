#include "probe/client/link.h"

#include <errno.h>
#include <poll.h>
#include <sys/socket.h>

#include "base/memory.h"
#include "process/interrupt.h"

enum { RECEIVE_SIZE = 256 << 10, NARROW_BUFFER_SIZE = 64 << 10, LENGTH_SIZE = 8 };
static const double PATIENCE_PERIOD_S = 0.1;
static const double FAREWELL_S = 0.3;

const char *sd_death_place_name(sd_death_place place) {
  static const char *const names[] = {
      [SD_DIE_BEFORE] = "just before",
      [SD_DIE_IN_LENGTH] = "inside the length of",
      [SD_DIE_AFTER_LENGTH] = "after the length of",
      [SD_DIE_HALF_WAY] = "half-way through",
      [SD_DIE_BEFORE_LAST_BYTE] = "before the last byte of",
      [SD_DIE_BEFORE_REPLY] = "while it waited for the reply to",
      [SD_DIE_IN_REPLY] = "while it read the reply to",
  };
  return names[place];
}

// SD_TIMEOUT, with no message, at the deadline. An `fd` of -1 only waits.
static sd_status wait_until(int fd, short events, sd_deadline deadline, sd_error *err) {
  struct pollfd entries[] = {{fd, events}, {sd_interrupt_fd(), POLLIN}};
  do {
    poll(entries, SD_COUNT(entries), sd_deadline_poll_ms(deadline));
    if (sd_interrupted()) return sd_fail(err, SD_INTERRUPTED, "interrupted");
    if (entries[0].revents) return SD_OK;
  } while (!sd_deadline_passed(deadline));
  return SD_TIMEOUT;
}

sd_status sd_pause(double seconds, sd_error *err) {
  sd_status status = wait_until(-1, 0, sd_deadline_in(seconds), err);
  return status == SD_TIMEOUT ? SD_OK : status;
}

static sd_status wait_for(sd_link *link, short events, sd_error *err) {
  const sd_wait_policy *wait_policy = &link->wait_policy;
  for (;;) {
    double period_s = wait_policy->check ? PATIENCE_PERIOD_S : link->silence_max_s;
    sd_status status = wait_until(link->fd, events, sd_deadline_in(period_s), err);
    if (status != SD_TIMEOUT) return status;
    if (!wait_policy->check) return sd_fail(err, SD_TIMEOUT, "no answer for %g s", period_s);
    SD_TRY(wait_policy->check(wait_policy->context, err));
  }
}

// Tells the peer's doing from a failure on our side, such as running out of descriptors.
static sd_status blame_peer(sd_error *err) {
  int code = err->os_error;
  if (code == ECONNREFUSED || code == EHOSTUNREACH || code == ENETUNREACH) err->status = SD_CLOSED;
  return sd_error_status(err);
}

void sd_link_close(sd_link *link) {
  sd_close(&link->fd);
  sd_buffer_free(&link->in);
}

sd_status sd_link_connect(sd_link *link, const sd_address *address, sd_error *err) {
  sd_link_close(link);
  link->sent = 0;
  if (sd_connect_start(address, &link->fd, err) != SD_OK) return blame_peer(err);
  if (wait_for(link, POLLOUT, err) == SD_OK && sd_connect_finish(link->fd, err) == SD_OK)
    return SD_OK;
  sd_error_prefix(err, "connecting to %s", sd_address_format(address).text);
  return blame_peer(err);
}

static sd_status write_bytes(sd_link *link, const uint8_t *data, size_t size, sd_error *err) {
  for (size_t done = 0; done < size;) {
    ssize_t count = send(link->fd, data + done, size - done, MSG_NOSIGNAL | MSG_DONTWAIT);
    if (count >= 0) done += (size_t)count;
    else if (errno == EAGAIN) SD_TRY(wait_for(link, POLLOUT, err));
    else if (errno != EINTR) return sd_fail_errno(err, "sending");
  }
  return SD_OK;
}

static sd_status write_in_pieces(sd_link *link, const uint8_t *data, size_t size, sd_error *err) {
  size_t pieces = link->fault.pieces ? link->fault.pieces : 1;
  size_t piece_size = (size + pieces - 1) / pieces;
  for (size_t done = 0; done < size; done += piece_size) {
    if (done > 0) sd_sleep_until(sd_deadline_in(link->fault.pause_s));
    SD_TRY(
        write_bytes(link, data + done, size - done < piece_size ? size - done : piece_size, err));
  }
  return SD_OK;
}

static size_t bytes_before_death(sd_death_place place, size_t size) {
  switch (place) {
  case SD_DIE_BEFORE: return 0;
  case SD_DIE_IN_LENGTH: return 2;
  case SD_DIE_AFTER_LENGTH: return size > LENGTH_SIZE ? LENGTH_SIZE : size / 2;
  case SD_DIE_HALF_WAY: return size > LENGTH_SIZE ? (LENGTH_SIZE + size) / 2 : size / 2;
  case SD_DIE_BEFORE_LAST_BYTE: return size - 1;
  default: return size;
  }
}

sd_status sd_link_send(sd_link *link, const sd_buffer *message, sd_error *err) {
  SD_TRY(sd_buffer_check(message, err));
  if (++link->sent != link->fault.fatal_message)
    return write_in_pieces(link, message->data, message->size, err);
  sd_death_place place = link->fault.place;
  SD_TRY(write_in_pieces(link, message->data, bytes_before_death(place, message->size), err));
  if (place == SD_DIE_IN_REPLY) SD_TRY(wait_for(link, POLLIN, err));
  sd_link_close(link);
  link->died = true;
  return sd_fail(err, SD_CLOSED, "the client died as planned");
}

sd_status sd_link_receive(sd_link *link, sd_error *err) {
  uint8_t *room = sd_must(sd_buffer_reserve(&link->in, RECEIVE_SIZE));
  for (;;) {
    SD_TRY(wait_for(link, POLLIN, err));
    ssize_t count = recv(link->fd, room, RECEIVE_SIZE, MSG_DONTWAIT);
    if (count == 0) return sd_fail(err, SD_CLOSED, "the connection was closed");
    if (count > 0) {
      sd_buffer_commit(&link->in, (size_t)count);
      return SD_OK;
    }
    if (errno != EAGAIN && errno != EINTR) return sd_fail_errno(err, "receiving");
  }
}

sd_status sd_link_leave(sd_link *link, sd_error *err) {
  shutdown(link->fd, SHUT_WR);
  link->silence_max_s = FAREWELL_S;
  sd_status status = SD_OK;
  for (sd_deadline end = sd_deadline_in(FAREWELL_S); status == SD_OK && !sd_deadline_passed(end);) {
    sd_buffer_clear(&link->in);
    status = sd_link_receive(link, err);
  }
  sd_link_close(link);
  return status == SD_INTERRUPTED ? status : SD_OK;
}

void sd_link_plan_death(sd_link *link, sd_death_place place) {
  link->fault.fatal_message = link->sent + 1;
  link->fault.place = place;
}

void sd_link_narrow(sd_link *link) {
  int size = NARROW_BUFFER_SIZE;
  setsockopt(link->fd, SOL_SOCKET, SO_RCVBUF, &size, sizeof size);
}
