// memory.h: allocation for the tools, which cannot go on without memory: they exit as inconclusive.
#pragma once

#include <stdarg.h>
#include <stdbool.h>

#include "base/scope.h"

// If set, it is called first, and need not return.
extern void (*sd_on_no_memory)(void);

// Returns `pointer` unless it is NULL.
__attribute__((returns_nonnull)) void *sd_must(void *pointer);
// Zeroed.
__attribute__((returns_nonnull)) void *sd_alloc(size_t count, size_t size);
// NULL for NULL.
char *sd_copy_text(const char *text);
__attribute__((returns_nonnull)) char *sd_format(const char *format, ...) SD_PRINTF(1, 2);
__attribute__((returns_nonnull)) char *sd_vformat(const char *format, va_list arguments)
    SD_PRINTF(1, 0);
// Frees *text and puts the formatted text in its place.
void sd_set_text(char **text, const char *format, ...) SD_PRINTF(2, 3);

// A growing array; zero is an empty one. Its owner frees `items`.
#define SD_LIST(type)                                                                              \
  struct {                                                                                         \
    type *items;                                                                                   \
    size_t count, capacity;                                                                        \
  }
// Appends a zeroed item and yields its address, which holds until the next push.
#define SD_PUSH(list)                                                                              \
  ({                                                                                               \
    __auto_type sd_list = (list);                                                                  \
    sd_list->items = sd_list_grow(sd_list->items, sd_list->count, &sd_list->capacity,              \
                                  sizeof(__typeof__(*sd_list->items)));                            \
    &sd_list->items[sd_list->count++];                                                             \
  })
// Runs a statement with `item` pointing at each item in turn. Do not push meanwhile.
#define SD_EACH(item, list)                                                                        \
  for (__typeof__(*(list)->items) *item = (list)->items;                                           \
       item && item < (list)->items + (list)->count; item++)
__attribute__((returns_nonnull)) void *sd_list_grow(void *items, size_t count, size_t *capacity,
                                                    size_t item_size);

// Owns its strings. A NULL follows the last, so `items` can serve as an argument list.
typedef SD_LIST(char *) sd_strings;
void sd_strings_add(sd_strings *strings, const char *format, ...) SD_PRINTF(2, 3);
// Copies a NULL-ended list.
void sd_strings_add_all(sd_strings *strings, const char *const *texts);
// False, with nothing added, if it is there already.
bool sd_strings_add_once(sd_strings *strings, const char *text);
void sd_strings_free(sd_strings *strings);
#define SD_AUTO_STRINGS SD_CLEANUP(sd_strings_free) sd_strings
static inline const char *const *sd_strings_argv(const sd_strings *strings) {
  return (const char *const *)strings->items;
}
