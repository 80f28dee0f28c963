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

// The tones are inks as well.
typedef enum sd_ink {
  SD_INK_PLAIN = SD_TONE_PLAIN,
  SD_INK_BOLD = SD_TONE_DOUBT + 1,
  SD_INK_FAINT,
  SD_INK_LABEL
} sd_ink;
static inline sd_ink sd_tone_ink(sd_tone tone) { return (sd_ink)tone; }

// `text` must be printable, and fit.
void sd_screen_put(const sd_screen *screen, sd_ink ink, const char *text);
// Finishes a line that has reached column `indent`, and indents the following ones as far.
void sd_screen_paragraph(const sd_screen *screen, size_t indent, sd_ink ink, const char *text);
// Columns too wide for the screen wrap.
void sd_screen_table(const sd_screen *screen, const sd_table *table);
