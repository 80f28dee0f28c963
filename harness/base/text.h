// text.h: keeping other people's text harmless, and helping with typing mistakes.
#pragma once

#include <stdio.h>

#include "base/bytes.h"

// The length of the well-formed UTF-8 character at the start of `text`, or 0.
size_t sd_utf8_decode(sd_bytes text, uint32_t *code_point);

// Appends `text` with invalid UTF-8, control characters and direction overrides as \xNN, so that it
// cannot drive a terminal. Line feeds are among them unless `keep_lines` is set.
void sd_append_printable(sd_buffer *out, sd_bytes text, bool keep_lines);

// Appends a NULL-ended argument list as a line that a shell reads back as the same list.
void sd_append_command(sd_buffer *out, const char *const *argv);

// Writes "PROGRAM: MESSAGE" to standard error.
void sd_print_error(const char *program, const sd_error *err);

// Finds the valid name nearest to a mistyped one: set `typed`, offer each, then read `best`.
typedef struct sd_nearest {
  const char *typed;
  const char *best;
  size_t distance;
} sd_nearest;
void sd_nearest_offer(sd_nearest *nearest, const char *name);
