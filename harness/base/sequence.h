// sequence.h: generating sequences of operations, and shrinking one that fails. A fuzz target takes
// its choices from the engine's bytes, and the probe takes them from a seed.
#pragma once

#include "base/bytes.h"
#include "base/deadline.h"

// Stored inputs and published seeds depend on how choices are read, so that never changes.
typedef struct sd_choices {
  const uint8_t *data; // the bytes not yet read; past their end every choice is zero
  size_t size;
  uint64_t *random; // or, if this is set, a state of sd_random_next, which never runs out
} sd_choices;

// From 0 to count - 1. Reads one byte for a count of up to 256, and else four.
static inline size_t sd_choose(sd_choices *from, size_t count) {
  uint64_t value = from->random ? sd_random_next(from->random) : 0;
  for (size_t i = 0; i < (count <= 256 ? 1 : 4) && from->size > 0; i++, from->size--)
    value |= (uint64_t)*from->data++ << (8 * i);
  return count ? value % count : 0;
}

typedef struct sd_generator {
  size_t operation_count;
  const unsigned *weights; // of each operation; NULL makes them alike
  size_t steps_left;
} sd_generator;

// Picks the next operation, whose operands the caller then chooses. False when the steps or the
// choices have run out, or no operation has a weight.
SD_MUST_USE bool sd_generate(sd_generator *generator, sd_choices *from, size_t *operation);

typedef struct sd_shrinker {
  size_t item_size; // in bytes
  size_t group_max; // so many items in a row, from any place, may be removable only together
  bool (*still_fails)(void *context, sd_bytes candidate);
  void *context;
  sd_deadline deadline;
} sd_shrinker;

// Removes ever smaller runs of items, until no group can go or the deadline passes.
void sd_shrink(const sd_shrinker *shrinker, sd_buffer *items);
