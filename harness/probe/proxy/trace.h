// trace.h: a recording of what passes through the proxy (format 1). `C> HEX` is bytes from the
// client, `S> HEX` bytes from the other side, and `#` starts a comment. A line `@ N` says which
// connection the following lines belong to.
#pragma once

#include <stdio.h>

#include "probe/proxy/piece.h"

#define SD_TRACE_HEADING "# shakedown proxy trace, format "
enum { SD_TRACE_FORMAT = 1 };

// Zero records nothing.
typedef struct sd_trace {
  FILE *file;
  const char *path; // borrowed
  uint64_t connection;
} sd_trace;

SD_MUST_USE sd_status sd_trace_open(const char *path, sd_trace *out, sd_error *err);
void sd_trace_comment(sd_trace *trace, uint64_t connection, const char *format, ...)
    SD_PRINTF(3, 4);
void sd_trace_piece(sd_trace *trace, uint64_t connection, sd_side from, const sd_piece *piece);
// So that the file is complete whenever the proxy waits.
void sd_trace_flush(sd_trace *trace);
// Fails if anything could not be written.
SD_MUST_USE sd_status sd_trace_close(sd_trace *trace, sd_error *err);

// Appends "packet 3, upload("a.so")" or "Return for packet 3, ...".
void sd_piece_describe(const sd_piece *piece, sd_side from, sd_buffer *out);
