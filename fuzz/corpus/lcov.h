// lcov.h: line counts from the tracefile format that llvm-cov exports.
#pragma once

#include "base/bytes.h"
#include "base/memory.h"

typedef struct sd_file_lines {
  char *path;
  int64_t lines, reached;
} sd_file_lines;

typedef SD_LIST(sd_file_lines) sd_line_counts;
void sd_line_counts_free(sd_line_counts *counts);
#define SD_AUTO_LINE_COUNTS SD_CLEANUP(sd_line_counts_free) sd_line_counts

// Appends an entry for each source file, and passes over what it does not understand.
void sd_lcov_read(const char *text, sd_line_counts *out);
