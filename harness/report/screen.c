#include "report/screen.h"

#include <sys/ioctl.h>

#include "report/wrap.h"

enum { WIDTH_MIN = 60, COLUMNS_MAX = 12, GAP = 2 };

bool sd_is_live_terminal(FILE *to) {
  return isatty(fileno(to)) && strcmp(sd_or_empty(getenv("TERM")), "dumb") != 0;
}

sd_screen sd_screen_for(FILE *to, sd_buffer *out) {
  sd_screen screen = sd_plain_screen(out);
  screen.colour = sd_is_live_terminal(to) && !*sd_or_empty(getenv("NO_COLOR"));
  struct winsize size = {0};
  if (ioctl(fileno(to), TIOCGWINSZ, &size) == 0 && size.ws_col && size.ws_col < screen.width)
    screen.width = size.ws_col < WIDTH_MIN ? WIDTH_MIN : size.ws_col;
  return screen;
}

sd_style sd_tone_style(sd_tone tone) {
  static const sd_style styles[] = {[SD_TONE_PLAIN] = SD_STYLE_PLAIN,
                                    [SD_TONE_GOOD] = SD_STYLE_GOOD,
                                    [SD_TONE_BAD] = SD_STYLE_BAD,
                                    [SD_TONE_DOUBT] = SD_STYLE_DOUBT};
  return styles[tone];
}

void sd_screen_put(const sd_screen *screen, sd_style style, const char *text) {
  static const char *const codes[] = {
      [SD_STYLE_GOOD] = "1;32", [SD_STYLE_BAD] = "1;31", [SD_STYLE_DOUBT] = "1;33",
      [SD_STYLE_BOLD] = "1",    [SD_STYLE_FAINT] = "2",  [SD_STYLE_LABEL] = "36"};
  if (screen->colour && codes[style] && *text)
    sd_buffer_printf(screen->out, "\033[%sm%s\033[0m", codes[style], text);
  else sd_buffer_printf(screen->out, "%s", text);
}

void sd_screen_paragraph(const sd_screen *screen, size_t indent, sd_style style, const char *text) {
  SD_AUTO_STRINGS lines = {0};
  sd_wrap_prose(text, screen->width - indent, &lines);
  SD_EACH(line, &lines) {
    if (line != lines.items && **line) sd_buffer_printf(screen->out, "%*s", (int)indent, "");
    sd_screen_put(screen, style, *line);
    sd_buffer_printf(screen->out, "\n");
  }
}

typedef struct layout {
  size_t count;
  size_t widths[COLUMNS_MAX];
} layout;

static void measure_row(layout *columns, const sd_strings *row, size_t width_max) {
  for (size_t i = 0; i < row->count && i < COLUMNS_MAX; i++) {
    SD_AUTO_FREE char *line = sd_shorten(row->items[i], width_max);
    size_t width = sd_text_width(line);
    if (width > columns->widths[i]) columns->widths[i] = width;
    if (i >= columns->count) columns->count = i + 1;
  }
}

static layout lay_out(const sd_table *table, size_t width) {
  layout columns = {0};
  measure_row(&columns, &table->columns, width);
  SD_EACH(row, &table->rows) measure_row(&columns, row, width);
  size_t total = 0;
  for (size_t i = 0; i < columns.count; i++) total += GAP + columns.widths[i];
  for (; total > width; total--) {
    size_t widest = 0;
    for (size_t i = 0; i < columns.count; i++)
      if (columns.widths[i] >= columns.widths[widest]) widest = i;
    columns.widths[widest]--;
  }
  return columns;
}

static void put_row(const sd_screen *screen, const layout *columns, const sd_table *table,
                    const sd_strings *row) {
  bool heading = row == &table->columns;
  sd_strings cells[COLUMNS_MAX] = {0};
  size_t count = row->count < columns->count ? row->count : columns->count, height = 0;
  for (size_t i = 0; i < count; i++) {
    sd_wrap_prose(row->items[i], columns->widths[i], &cells[i]);
    if (cells[i].count > height) height = cells[i].count;
  }
  for (size_t line = 0; line < height; line++) {
    size_t owed = GAP; // spaces are written only when text follows them
    for (size_t i = 0; i < count; i++) {
      const char *text = line < cells[i].count ? cells[i].items[line] : "";
      if (*text) {
        sd_buffer_printf(screen->out, "%*s", (int)owed, "");
        sd_screen_put(
            screen,
            heading ? SD_STYLE_LABEL
                    : sd_tone_style(sd_table_tone(table, (size_t)(row - table->rows.items), i)),
            text);
        owed = 0;
      }
      owed += columns->widths[i] + GAP - sd_text_width(text);
    }
    sd_buffer_printf(screen->out, "\n");
  }
  for (size_t i = 0; i < count; i++) sd_strings_free(&cells[i]);
}

void sd_screen_table(const sd_screen *screen, const sd_table *table) {
  if (table->title) sd_screen_paragraph(screen, 0, SD_STYLE_BOLD, table->title);
  layout columns = lay_out(table, screen->width);
  put_row(screen, &columns, table, &table->columns);
  SD_EACH(row, &table->rows) put_row(screen, &columns, table, row);
}
