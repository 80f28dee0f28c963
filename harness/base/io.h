// io.h: whole reads and writes on descriptors. All retry after EINTR.
// With SD_NO_DEADLINE a blocking descriptor waits in read or write itself.
#pragma once

#include "base/bytes.h"
#include "base/deadline.h"

// Waits for poll `events`, a hang-up or an error. SD_TIMEOUT at the deadline.
SD_MUST_USE sd_status sd_wait_fd(int fd, short events, sd_deadline deadline, sd_error *err);

// Reads at least one byte. SD_CLOSED at the end of the stream.
SD_MUST_USE sd_status sd_read_some(int fd, void *data, size_t size, sd_deadline deadline,
                                   size_t *got, sd_error *err);
SD_MUST_USE sd_status sd_read_exact(int fd, void *data, size_t size, sd_deadline deadline,
                                    sd_error *err);
// Appends up to the end of the stream. SD_LIMIT if that is more than `size_max` bytes.
SD_MUST_USE sd_status sd_read_all(int fd, size_t size_max, sd_deadline deadline, sd_buffer *out,
                                  sd_error *err);

// On a socket it never raises SIGPIPE. A pipe keeps the deadline only if it is non-blocking.
SD_MUST_USE sd_status sd_write_all(int fd, const void *data, size_t size, sd_deadline deadline,
                                   sd_error *err);

// Closes every descriptor from `first` up that is not in `keep`. Safe between fork and exec.
void sd_close_other_fds(int first, const int *keep, size_t keep_count);
