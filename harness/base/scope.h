// scope.h: cleanup by scope, and the few macros that every file uses.
#pragma once

#include <stdlib.h>
#include <unistd.h>

#define SD_MUST_USE __attribute__((warn_unused_result))
#define SD_PRINTF(format_index, first) __attribute__((format(printf, format_index, first)))
#define SD_COUNT(array) (sizeof(array) / sizeof((array)[0]))

// After SD_DEFINE_AUTO(thing, thing_free), `SD_AUTO(thing) *t = ...` is freed when its scope ends.
#define SD_DEFINE_AUTO(type, destroy)                                                              \
  static inline __attribute__((unused)) void type##_at_scope_end(type **pointer) {                 \
    if (*pointer) destroy(*pointer);                                                               \
  }
#define SD_CLEANUP(function) __attribute__((cleanup(function), unused))
#define SD_AUTO(type) SD_CLEANUP(type##_at_scope_end) type

// Yields a pointer or descriptor, and empties the variable so that its cleanup does nothing.
#define SD_MOVE(pointer)                                                                           \
  ({                                                                                               \
    __typeof__(pointer) sd_moved = (pointer);                                                      \
    (pointer) = NULL;                                                                              \
    sd_moved;                                                                                      \
  })
static inline int sd_move_fd(int *fd) {
  int moved = *fd;
  *fd = -1;
  return moved;
}

static inline void sd_free_at_scope_end(void *pointer) { free(*(void **)pointer); }
#define SD_AUTO_FREE SD_CLEANUP(sd_free_at_scope_end)

// Closes *fd unless it is -1, and sets it to -1.
static inline void sd_close(int *fd) {
  if (*fd >= 0) close(sd_move_fd(fd));
}
#define SD_AUTO_FD SD_CLEANUP(sd_close) int
