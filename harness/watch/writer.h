// writer.h: writes to our standard output or error from a thread of its own, so that a reader who
// stalls holds up nobody but the job. Any thread may call these.
#pragma once

#include "base/bytes.h"
#include "watch/thread.h"

typedef struct sd_writer sd_writer;

// `progress` is given whenever a full writer has room again, or a write has failed.
SD_MUST_USE sd_status sd_writer_start(int fd, sd_wakeup progress, sd_writer **out, sd_error *err);

// These never block. The second begins a new line first, if need be.
void sd_writer_put(sd_writer *writer, sd_bytes bytes);
void sd_writer_put_lines(sd_writer *writer, const char *lines);

typedef struct sd_writer_state {
  bool is_full;
  int error;       // the errno of the first write that failed, or 0
  uint64_t unsent; // bytes that are waiting
  uint64_t lost;   // bytes that could not be written
} sd_writer_state;
sd_writer_state sd_writer_state_of(sd_writer *writer);

// Waits until all is written. False at the deadline.
bool sd_writer_flush(sd_writer *writer, sd_deadline deadline);
// Only after a successful flush. Accepts NULL.
void sd_writer_free(sd_writer *writer);
