#include "process/fields.h"

#include <stdlib.h>
#include <string.h>

static const char *after_line(const char *text) {
  const char *end = strchrnul(text, '\n');
  return *end ? end + 1 : end;
}

const char *sd_parse_field(const char *text, const char *key) {
  size_t size = strlen(key);
  for (; *text; text = after_line(text))
    if (strncmp(text, key, size) == 0) return text + size;
  return NULL;
}

uint64_t sd_parse_number(const char *text, const char *key, int base) {
  const char *field = sd_parse_field(text, key);
  return field ? strtoull(field, NULL, base) : 0;
}

bool sd_take_line(const char **text, char line[SD_LINE_SIZE]) {
  size_t size = strcspn(*text, "\n");
  if (!**text) return false;
  if (size >= SD_LINE_SIZE) size = SD_LINE_SIZE - 1;
  memcpy(line, *text, size);
  line[size] = '\0';
  *text = after_line(*text);
  return true;
}

bool sd_take_number(const char **text, int base, uint64_t *out) {
  char *end = NULL;
  *out = strtoull(*text, &end, base);
  if (end == *text) return false;
  *text = *end ? end + 1 : end;
  return true;
}
