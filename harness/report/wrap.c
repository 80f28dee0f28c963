#include "report/wrap.h"

#include <locale.h>
#include <wchar.h>

#include "base/text.h"

// wcwidth answers for the current locale, and the program's is "C".
static size_t character_width(uint32_t code_point) {
  static _Thread_local locale_t utf8;
  if (code_point < 0x300) return 1;
  if (!utf8) utf8 = newlocale(LC_CTYPE_MASK, "C.UTF-8", (locale_t)0);
  if (!utf8) return 2;
  locale_t before = uselocale(utf8);
  int width = wcwidth((wchar_t)code_point);
  uselocale(before);
  return width < 0 ? 2 : (size_t)width;
}

// The size of the character at `text`, which is not at its end, and in *width its columns.
static size_t next_character(const char *text, size_t *width) {
  uint32_t code_point = 0;
  size_t size = sd_utf8_decode((sd_bytes){(const uint8_t *)text, strnlen(text, 4)}, &code_point);
  *width = size ? character_width(code_point) : 1;
  return size ? size : 1;
}

size_t sd_text_width(const char *text) {
  size_t total = 0;
  for (size_t width = 0; *text; total += width) text += next_character(text, &width);
  return total;
}

// How many bytes of the text's first line fit in `columns`: one character at least.
static size_t fitting_size(const char *text, size_t columns) {
  size_t size = 0;
  for (size_t used = 0, width = 0; text[size] && text[size] != '\n'; used += width) {
    size_t step = next_character(text + size, &width);
    if (size && used + width > columns) break;
    size += step;
  }
  return size;
}

// A word that is too long for a line, such as a path, breaks after a slash if it has one.
static size_t break_size(const char *text, size_t fitting) {
  if (!text[fitting] || text[fitting] == '\n') return fitting;
  size_t margin = strspn(text, " ");
  for (size_t at = fitting; at > margin; at--)
    if (text[at] == ' ') return at;
  for (size_t at = fitting; at > fitting / 2; at--)
    if (text[at - 1] == '/') return at;
  return fitting;
}

void sd_wrap_prose(const char *text, size_t width, sd_strings *lines) {
  SD_AUTO_BUFFER printable = {0};
  sd_append_printable(&printable, sd_bytes_of(text), true);
  const char *rest = sd_buffer_text(&printable);
  do {
    size_t size = break_size(rest, fitting_size(rest, width));
    sd_strings_add(lines, "%.*s", (int)size, rest);
    rest += size;
    rest += strspn(rest, " ");
    rest += *rest == '\n';
  } while (*rest);
}

typedef struct shell_scan {
  char quote;   // the open quote, or 0
  bool escaped; // by a backslash just before
} shell_scan;

static void scan_shell(shell_scan *scan, char c) {
  if (scan->escaped) scan->escaped = false;
  else if (c == '\\' && scan->quote != '\'') scan->escaped = true;
  else if (c == scan->quote) scan->quote = 0;
  else if (!scan->quote && (c == '\'' || c == '"')) scan->quote = c;
}

// Takes the next line's bytes: up to the last space between words, else as many as fit.
static size_t take_shell_line(const char *text, size_t columns, shell_scan *scan, bool *between) {
  size_t size = fitting_size(text, columns), space = 0;
  for (size_t at = 0; at < size; at++) {
    if (text[at] == ' ' && !scan->quote && !scan->escaped) space = at + 1;
    scan_shell(scan, text[at]);
  }
  *between = space && text[size] && text[size] != '\n';
  if (*between) *scan = (shell_scan){0};
  else if (scan->escaped && text[size] && text[size] != '\n') {
    size_t width = 0;
    size += next_character(text + size, &width);
    scan->escaped = false;
  }
  return *between ? space : size;
}

void sd_wrap_shell(const char *command, size_t indent, size_t width, sd_strings *lines) {
  enum { MARKS = 5 }; // a quote at each end, the backslash, and a character that it escapes
  SD_AUTO_BUFFER printable = {0};
  sd_append_printable(&printable, sd_bytes_of(command), true);
  const char *rest = sd_buffer_text(&printable);
  shell_scan scan = {0};
  const char *reopen = "";
  size_t margin = 0, used = indent;
  do {
    bool between = false;
    size_t size = take_shell_line(rest, width - used - MARKS, &scan, &between);
    bool broken = rest[size] && rest[size] != '\n';
    // A backslash means nothing between single quotes.
    const char *close = broken && scan.quote == '\'' ? "'" : "";
    sd_strings_add(lines, "%*s%s%.*s%s%s", (int)margin, "", reopen, (int)size, rest, close,
                   broken ? "\\" : "");
    rest += size;
    if (*rest == '\n') scan_shell(&scan, *rest++);
    reopen = close;
    used = margin = between ? indent + 2 : 0;
  } while (*rest);
}

char *sd_shorten(const char *text, size_t width) {
  SD_AUTO_BUFFER printable = {0};
  sd_append_printable(&printable, sd_bytes_of(text), false);
  text = sd_buffer_text(&printable);
  if (!text[fitting_size(text, width)]) return sd_format("%s", text);
  return sd_format("%.*s...", (int)fitting_size(text, width > 3 ? width - 3 : 0), text);
}
