#include "base/memory.h"

#include <stdio.h>
#include <string.h>

enum { EXIT_INCONCLUSIVE = 3 };

void (*sd_on_no_memory)(void);

void *sd_must(void *pointer) {
  if (pointer) return pointer;
  if (sd_on_no_memory) sd_on_no_memory();
  fputs("shakedown: out of memory\n", stderr);
  _exit(EXIT_INCONCLUSIVE);
}

void *sd_alloc(size_t count, size_t size) { return sd_must(calloc(count ? count : 1, size)); }

char *sd_copy_text(const char *text) { return text ? sd_must(strdup(text)) : NULL; }

char *sd_vformat(const char *format, va_list arguments) {
  char *text = NULL;
  return sd_must(vasprintf(&text, format, arguments) < 0 ? NULL : text);
}

char *sd_format(const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  char *text = sd_vformat(format, arguments);
  va_end(arguments);
  return text;
}

void sd_set_text(char **text, const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  char *replacement = sd_vformat(format, arguments);
  va_end(arguments);
  free(*text);
  *text = replacement;
}

void *sd_list_grow(void *items, size_t count, size_t *capacity, size_t item_size) {
  // One spare zeroed item ends a list of pointers with NULL.
  if (count + 2 > *capacity) {
    *capacity = 2 * count + 4;
    items = sd_must(reallocarray(items, *capacity, item_size));
  }
  memset((char *)items + count * item_size, 0, 2 * item_size);
  return items;
}

void sd_strings_add(sd_strings *strings, const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  char *text = sd_vformat(format, arguments);
  va_end(arguments);
  *SD_PUSH(strings) = text;
}

void sd_strings_add_all(sd_strings *strings, const char *const *texts) {
  for (; texts && *texts; texts++) sd_strings_add(strings, "%s", *texts);
}

bool sd_strings_add_once(sd_strings *strings, const char *text) {
  SD_EACH(known, strings) {
    if (strcmp(*known, text) == 0) return false;
  }
  sd_strings_add(strings, "%s", text);
  return true;
}

void sd_strings_free(sd_strings *strings) {
  SD_EACH(text, strings) free(*text);
  free(strings->items);
  *strings = (sd_strings){0};
}
