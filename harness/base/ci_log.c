#include "base/ci_log.h"

#include <ctype.h>
#include <strings.h>

#include "base/io.h"

static bool starts_with(sd_bytes text, const char *start) {
  size_t size = strlen(start);
  return text.size >= size && strncasecmp((const char *)text.data, start, size) == 0;
}

// The bytes of a command that come before the one to escape, or -1 if none starts here.
static int find_command(sd_bytes text, bool starts_line) {
  // The services look for these anywhere in a line.
  static const char *const commands[][2] = {{"#", "#["},
                                            {"#", "#vso["},
                                            {"#", "#teamcity["},
                                            {"section_start", ":"},
                                            {"section_end", ":"}};
  if (starts_line && starts_with(text, "::")) return 0;
  for (size_t i = 0; i < SD_COUNT(commands); i++) {
    size_t size = strlen(commands[i][0]);
    if (tolower(*text.data) != *commands[i][0] || !starts_with(text, commands[i][0])) continue;
    if (starts_with((sd_bytes){text.data + size, text.size - size}, commands[i][1]))
      return (int)size;
  }
  return -1;
}

void sd_append_log_safe(sd_buffer *out, sd_bytes text, const char *escape) {
  bool starts_line = true, in_colour = false;
  size_t done = 0;
  for (size_t at = 0; at < text.size; at++) {
    uint8_t c = text.data[at];
    int before = find_command((sd_bytes){text.data + at, text.size - at}, starts_line);
    if (before >= 0) {
      at += (size_t)before;
      sd_buffer_append(out, text.data + done, at - done);
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wformat-nonliteral"
      sd_buffer_printf(out, escape, text.data[at]);
#pragma GCC diagnostic pop
      done = at + 1;
    }
    // GitHub skips all of Unicode's white space, so only visible ASCII ends the start of a line.
    if (c == '\n' || c == '\r') starts_line = true;
    else if (c == '\033' || in_colour) in_colour = !isalpha(c);
    else if (c > ' ' && c < 0x7f) starts_line = false;
  }
  if (done < text.size) sd_buffer_append(out, text.data + done, text.size - done);
}

sd_status sd_write_log(int fd, const char *text, sd_error *err) {
  SD_AUTO_BUFFER safe = {0};
  sd_append_log_safe(&safe, sd_bytes_of(text), SD_ESCAPE_TEXT);
  SD_TRY(sd_buffer_check(&safe, err));
  return sd_write_all(fd, safe.data, safe.size, SD_NO_DEADLINE, err);
}

void sd_log(const char *text) {
  sd_error err;
  if (sd_write_log(STDERR_FILENO, text, &err) != SD_OK) return;
}
