// formats.h: each of these appends a whole document, whatever bytes the report holds.
#pragma once

#include "report/report.h"

typedef struct sd_format_entry {
  const char *name; // also its option
  void (*render)(const sd_report *report, sd_buffer *out);
  const char *escape; // for sd_append_log_safe
} sd_format_entry;

// A NULL name ends it.
extern const sd_format_entry sd_formats[];

void sd_render_junit(const sd_report *report, sd_buffer *out);
// Paths inside the current folder are written relative to it.
void sd_render_sarif(const sd_report *report, sd_buffer *out);
void sd_render_markdown(const sd_report *report, sd_buffer *out);
void sd_render_html(const sd_report *report, sd_buffer *out);
