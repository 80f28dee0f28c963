#include "base/text.h"

#include "base/ci_log.h"

size_t sd_utf8_decode(sd_bytes text, uint32_t *code_point) {
  static const uint32_t smallest[] = {0, 0, 0x80, 0x800, 0x10000};
  if (text.size == 0) return 0;
  uint8_t lead = text.data[0];
  *code_point = lead;
  if (lead < 0x80) return 1;
  size_t size = lead >= 0xf0 ? 4 : lead >= 0xe0 ? 3 : 2;
  if (lead < 0xc0 || lead > 0xf4 || size > text.size) return 0;
  uint32_t value = lead & (0xffU >> (size + 1));
  for (size_t i = 1; i < size; i++) {
    if ((text.data[i] & 0xc0) != 0x80) return 0;
    value = value << 6 | (text.data[i] & 0x3fU);
  }
  if (value < smallest[size] || value > 0x10ffff || (value >= 0xd800 && value <= 0xdfff)) return 0;
  *code_point = value;
  return size;
}

static bool is_printable(uint32_t c) {
  bool control = c < 0x20 || (c >= 0x7f && c < 0xa0);
  bool reorders = (c >= 0x2028 && c <= 0x202e) || (c >= 0x2066 && c <= 0x2069);
  return !control && !reorders && c != 0xfffe && c != 0xffff; // XML has no way to say those two
}

void sd_append_printable(sd_buffer *out, sd_bytes text, bool keep_lines) {
  for (size_t at = 0; at < text.size;) {
    uint32_t c;
    size_t size = sd_utf8_decode((sd_bytes){text.data + at, text.size - at}, &c);
    if (size && (is_printable(c) || (keep_lines && c == '\n'))) {
      sd_buffer_append(out, text.data + at, size);
      at += size;
    } else {
      sd_buffer_printf(out, "\\x%02x", text.data[at++]);
    }
  }
}

static void append_word(sd_buffer *out, const char *word) {
  static const char plain[] =
      "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_-+=/.,:@%";
  if (*word && !word[strspn(word, plain)]) {
    sd_buffer_printf(out, "%s", word);
    return;
  }
  sd_buffer_printf(out, "'");
  for (; *word; word++) {
    if (*word == '\'') sd_buffer_printf(out, "'\\''");
    else sd_buffer_append(out, word, 1);
  }
  sd_buffer_printf(out, "'");
}

void sd_append_command(sd_buffer *out, const char *const *argv) {
  for (size_t i = 0; argv[i]; i++) {
    if (i > 0) sd_buffer_printf(out, " ");
    append_word(out, argv[i]);
  }
}

void sd_print_error(const char *program, const sd_error *err) {
  SD_AUTO_BUFFER text = {0};
  sd_append_printable(&text, sd_bytes_of(err->message), true);
  SD_AUTO_BUFFER safe = {0};
  sd_append_log_safe(&safe, sd_buffer_bytes(&text), SD_ESCAPE_TEXT);
  bool failed = text.failed || safe.failed;
  fprintf(stderr, "%s: %s\n", program, failed ? "out of memory" : sd_buffer_text(&safe));
}

enum { COMPARED_MAX = 64 };

static size_t smaller(size_t a, size_t b) { return a < b ? a : b; }

// Edits that turn `typed` into `name`, where swapping two neighbours is one.
static size_t edit_distance(const char *typed, const char *name) {
  size_t rows = strnlen(typed, COMPARED_MAX), columns = strnlen(name, COMPARED_MAX);
  uint8_t edits[COMPARED_MAX + 1][COMPARED_MAX + 1] = {{0}};
  for (size_t i = 0; i <= rows; i++) {
    for (size_t j = 0; j <= columns; j++) {
      size_t best = i + j;
      if (i > 0 && j > 0) {
        best = smaller(edits[i - 1][j], edits[i][j - 1]) + 1;
        best = smaller(best, edits[i - 1][j - 1] + (size_t)(typed[i - 1] != name[j - 1]));
      }
      if (i > 1 && j > 1 && typed[i - 1] == name[j - 2] && typed[i - 2] == name[j - 1])
        best = smaller(best, edits[i - 2][j - 2] + 1U);
      edits[i][j] = (uint8_t)best;
    }
  }
  return edits[rows][columns];
}

void sd_nearest_offer(sd_nearest *nearest, const char *name) {
  size_t distance = edit_distance(nearest->typed, name);
  // A part of a long name is closer to it than the count of missing letters says.
  if (strlen(nearest->typed) >= 3 && strstr(name, nearest->typed)) distance = smaller(distance, 1);
  if (nearest->best && distance >= nearest->distance) return;
  nearest->best = name;
  nearest->distance = distance;
}
