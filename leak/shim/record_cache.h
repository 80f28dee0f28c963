// record_cache.h: remembers a small number, such as a record's position, by a hash of what it was
// made from. Any entry may be lost.
#pragma once

#include "leak/shim/shim.h"

enum { SHIM_CACHED_VALUE_BITS = 25 };

static inline uint64_t shim_mix(uint64_t one, uint64_t other) {
  uint64_t key = (one ^ one >> 32) * SHIM_GOLDEN + other;
  key = (key ^ key >> 29) * SHIM_SPREAD;
  return key ^ key >> 32;
}

// `key` comes from shim_mix. Returns 0 if it is not known.
static inline uint32_t shim_recall(uint64_t key) {
  uint64_t entry = SHIM_READ(shim_caches->records[key % (1 << SHIM_RECORD_CACHE_BITS)]);
  return (entry ^ key) >> SHIM_CACHED_VALUE_BITS ? 0 : entry % (1 << SHIM_CACHED_VALUE_BITS);
}

static inline uint32_t shim_remember(uint64_t key, uint32_t value) {
  atomic_store_explicit(&shim_caches->records[key % (1 << SHIM_RECORD_CACHE_BITS)],
                        key >> SHIM_CACHED_VALUE_BITS << SHIM_CACHED_VALUE_BITS | value,
                        memory_order_relaxed);
  return value;
}
