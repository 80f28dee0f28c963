// marks.h: counts the lines of a stream that match a pattern.
#pragma once

#include <regex.h>

#include "base/bytes.h"

// The caller frees *out with regfree.
SD_MUST_USE sd_status sd_compile_mark(const char *text, regex_t *out, sd_error *err);

// Zero is the start of a stream. Only the beginning of a longer line is matched.
typedef struct sd_mark_reader {
  char line[4096];
  size_t size;
} sd_mark_reader;

// The number of matching lines that `text` ends. A carriage return ends a line too, as progress
// bars use it.
uint64_t sd_count_marks(sd_mark_reader *reader, const regex_t *pattern, sd_bytes text);
