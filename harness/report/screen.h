// screen.h: lines and tables of a given width, with or without colour. Any text may be passed.
#pragma once

#include <stdio.h>

#include "report/wording.h"

enum { SD_SCREEN_WIDTH = 100 };

typedef struct sd_screen {
  sd_buffer *out;
  size_t width;
  bool colour;
} sd_screen;

// Whether `to` is a terminal that understands escape sequences.
bool sd_is_live_terminal(FILE *to);
// For text that will go to `to`: colour only on a terminal and without NO_COLOR.
sd_screen sd_screen_for(FILE *to, sd_buffer *out);
static inline sd_screen sd_plain_screen(sd_buffer *out) {
  return (sd_screen){.out = out, .width = SD_SCREEN_WIDTH};
}

typedef enum sd_style {
  SD_STYLE_PLAIN,
  SD_STYLE_GOOD,
  SD_STYLE_BAD,
  SD_STYLE_DOUBT,
  SD_STYLE_BOLD,
  SD_STYLE_FAINT,
  SD_STYLE_LABEL
} sd_style;
sd_style sd_tone_style(sd_tone tone);

// `text` must be printable, and fit.
void sd_screen_put(const sd_screen *screen, sd_style style, const char *text);
// Finishes a line that has reached column `indent`, and indents the following ones as far.
void sd_screen_paragraph(const sd_screen *screen, size_t indent, sd_style style, const char *text);
// Columns too wide for the screen wrap.
void sd_screen_table(const sd_screen *screen, const sd_table *table);
