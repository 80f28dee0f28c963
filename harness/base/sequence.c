#include "base/sequence.h"

static size_t weight_of(const sd_generator *generator, size_t operation) {
  return generator->weights ? generator->weights[operation] : 1;
}

bool sd_generate(sd_generator *generator, sd_choices *from, size_t *operation) {
  size_t total = 0;
  for (size_t i = 0; i < generator->operation_count; i++) total += weight_of(generator, i);
  if (!total || !generator->steps_left || (!from->random && !from->size)) return false;
  generator->steps_left--;
  size_t pick = sd_choose(from, total);
  for (*operation = 0; pick >= weight_of(generator, *operation); ++*operation)
    pick -= weight_of(generator, *operation);
  return true;
}

static bool try_without(const sd_shrinker *shrinker, sd_buffer *items, size_t start, size_t size) {
  SD_AUTO_BUFFER candidate = {0};
  sd_buffer_append(&candidate, items->data, start);
  sd_buffer_append(&candidate, items->data + start + size, items->size - start - size);
  if (candidate.failed || !shrinker->still_fails(shrinker->context, sd_buffer_bytes(&candidate)))
    return false;
  sd_buffer shorter = candidate;
  candidate = *items;
  *items = shorter;
  return true;
}

// From the end, where most of what does not matter is.
static void remove_runs(const sd_shrinker *shrinker, sd_buffer *items, size_t count) {
  size_t size = count * shrinker->item_size;
  size_t stride = count <= shrinker->group_max ? shrinker->item_size : size;
  for (size_t end = items->size; end >= size && !sd_deadline_passed(shrinker->deadline);)
    end -= try_without(shrinker, items, end - size, size) ? size : stride;
}

void sd_shrink(const sd_shrinker *shrinker, sd_buffer *items) {
  for (size_t count = items->size / shrinker->item_size / 2; count > shrinker->group_max;
       count /= 2)
    remove_runs(shrinker, items, count);
  for (size_t before = SIZE_MAX; items->size < before;) {
    before = items->size;
    for (size_t count = shrinker->group_max; count > 0; count--)
      remove_runs(shrinker, items, count);
  }
}
