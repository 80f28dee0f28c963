#include "base/io.h"

#include <errno.h>
#include <limits.h>
#include <poll.h>
#include <sys/socket.h>

sd_status sd_wait_fd(int fd, short events, sd_deadline deadline, sd_error *err) {
  struct pollfd entry = {.fd = fd, .events = events};
  for (;;) {
    int ready = poll(&entry, 1, sd_deadline_poll_ms(deadline));
    if (ready > 0) return SD_OK;
    if (ready < 0 && errno != EINTR) return sd_fail_errno(err, "poll");
    if (sd_deadline_passed(deadline)) return sd_fail(err, SD_TIMEOUT, "timed out");
  }
}

sd_status sd_read_some(int fd, void *data, size_t size, sd_deadline deadline, size_t *got,
                       sd_error *err) {
  *got = 0;
  for (bool wait = !sd_deadline_is_none(deadline);;) {
    if (wait) SD_TRY(sd_wait_fd(fd, POLLIN, deadline, err));
    ssize_t count = read(fd, data, size);
    if (count == 0) return sd_fail(err, SD_CLOSED, "the other end closed");
    if (count > 0) {
      *got = (size_t)count;
      return SD_OK;
    }
    if (errno != EINTR && errno != EAGAIN) return sd_fail_errno(err, "read");
    wait |= errno == EAGAIN;
  }
}

sd_status sd_read_exact(int fd, void *data, size_t size, sd_deadline deadline, sd_error *err) {
  for (size_t done = 0, got = 0; done < size; done += got)
    SD_TRY(sd_read_some(fd, (uint8_t *)data + done, size - done, deadline, &got, err));
  return SD_OK;
}

sd_status sd_read_all(int fd, size_t size_max, sd_deadline deadline, sd_buffer *out,
                      sd_error *err) {
  for (size_t total = 0, got = 0; total <= size_max; total += got) {
    size_t chunk = total < 65536 ? 4096 : 65536;
    uint8_t *room = sd_buffer_reserve(out, chunk);
    if (!room) return sd_buffer_check(out, err);
    sd_status status = sd_read_some(fd, room, chunk, deadline, &got, err);
    if (status != SD_OK) return status == SD_CLOSED ? SD_OK : status;
    sd_buffer_commit(out, got);
  }
  return sd_fail(err, SD_LIMIT, "larger than the limit of %zu bytes", size_max);
}

sd_status sd_write_all(int fd, const void *data, size_t size, sd_deadline deadline, sd_error *err) {
  int flags = MSG_NOSIGNAL | (sd_deadline_is_none(deadline) ? 0 : MSG_DONTWAIT);
  bool is_socket = true;
  for (size_t done = 0; done < size;) {
    const uint8_t *rest = (const uint8_t *)data + done;
    ssize_t count = is_socket ? send(fd, rest, size - done, flags) : write(fd, rest, size - done);
    if (count >= 0) done += (size_t)count;
    else if (errno == ENOTSOCK && is_socket) is_socket = false;
    else if (errno == EAGAIN) SD_TRY(sd_wait_fd(fd, POLLOUT, deadline, err));
    else if (errno != EINTR) return sd_fail_errno(err, "write");
  }
  return SD_OK;
}

static void close_span(int first, int last) {
  if (first > last || close_range((unsigned)first, (unsigned)last, 0) == 0) return;
  // Linux before 5.9, or a seccomp profile that predates it.
  long limit = sysconf(_SC_OPEN_MAX);
  for (long fd = first; fd <= last && fd < limit; fd++) close((int)fd);
}

void sd_close_other_fds(int first, const int *keep, size_t keep_count) {
  for (;;) {
    int next_kept = INT_MAX;
    for (size_t i = 0; i < keep_count; i++)
      if (keep[i] >= first && keep[i] < next_kept) next_kept = keep[i];
    close_span(first, next_kept - 1);
    if (next_kept == INT_MAX) return;
    first = next_kept + 1;
  }
}
