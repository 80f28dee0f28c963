// sorted.h: an SD_LIST as a map. The key is its items' first member, an int or a uint64_t.
#pragma once

#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>

static inline int sd_order_ints(const void *left, const void *right) {
  int a = *(const int *)left, b = *(const int *)right;
  return (a > b) - (a < b);
}
static inline int sd_order_words(const void *left, const void *right) {
  uint64_t a = *(const uint64_t *)left, b = *(const uint64_t *)right;
  return (a > b) - (a < b);
}
#define SD_ORDER(key) _Generic(key, int : sd_order_ints, uint64_t : sd_order_words)

#define SD_SORT(list, key)                                                                         \
  ({                                                                                               \
    _Static_assert(offsetof(__typeof__(*(list)->items), key) == 0, "the key comes first");         \
    if ((list)->count > 1)                                                                         \
      qsort((list)->items, (list)->count, sizeof *(list)->items, SD_ORDER((list)->items->key));    \
  })

// The first item with that key, or NULL.
#define SD_FIND(list, key, value)                                                                  \
  ({                                                                                               \
    __typeof__((list)->items->key) sd_wanted = (value);                                            \
    size_t sd_low = 0, sd_high = (list)->count;                                                    \
    while (sd_low < sd_high) {                                                                     \
      size_t sd_middle = sd_low + (sd_high - sd_low) / 2;                                          \
      if ((list)->items[sd_middle].key < sd_wanted) sd_low = sd_middle + 1;                        \
      else sd_high = sd_middle;                                                                    \
    }                                                                                              \
    sd_low < (list)->count && (list)->items[sd_low].key == sd_wanted ? &(list)->items[sd_low]      \
                                                                     : NULL;                       \
  })

// Runs a statement for each item with that key.
#define SD_EACH_WITH(item, list, key, value)                                                       \
  for (__typeof__(*(list)->items) *item = SD_FIND(list, key, value);                               \
       item && item < (list)->items + (list)->count && item->key == (value); item++)
