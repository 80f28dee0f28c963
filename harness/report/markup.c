#include "report/markup.h"

#include <stdarg.h>

#include "base/text.h"

static void append_escaped(sd_buffer *out, const char *text) {
  if (!text) return;
  SD_AUTO_BUFFER printable = {0};
  sd_append_printable(&printable, sd_bytes_of(text), true);
  for (const char *rest = sd_buffer_text(&printable); *rest;) {
    size_t plain = strcspn(rest, "<>&\"'");
    sd_buffer_append(out, rest, plain);
    rest += plain;
    if (*rest) sd_buffer_printf(out, "&#%d;", *rest++);
  }
}

static bool skip(const char **format, const char *conversion) {
  size_t size = strlen(conversion);
  if (strncmp(*format, conversion, size) != 0) return false;
  *format += size;
  return true;
}

void sd_markup(sd_buffer *out, const char *format, ...) {
  va_list values;
  va_start(values, format);
  while (*format) {
    size_t plain = strcspn(format, "%");
    sd_buffer_append(out, format, plain);
    format += plain;
    if (skip(&format, "%s")) append_escaped(out, va_arg(values, const char *));
    else if (skip(&format, "%d")) sd_buffer_printf(out, "%d", va_arg(values, int));
    else if (skip(&format, "%zu")) sd_buffer_printf(out, "%zu", va_arg(values, size_t));
    else if (skip(&format, "%.1f")) sd_buffer_printf(out, "%.1f", va_arg(values, double));
    else if (skip(&format, "%.3f")) sd_buffer_printf(out, "%.3f", va_arg(values, double));
    else if (skip(&format, "%%")) sd_buffer_printf(out, "%%");
    else if (*format) abort();
  }
  va_end(values);
}
