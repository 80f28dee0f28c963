// The table of texts, frames and sites that all processes fill together, without a lock: a record
// is written in full, and only then put into the index.
#include <string.h>

#include "leak/shim/shim.h"

enum { PROBES_MAX = 128, HEAD_WORDS = sizeof(sd_record) / sizeof(uint32_t) };

typedef enum intent { FIND, STORE } intent;

static uint32_t hash_words(const uint32_t *words, uint32_t size) {
  uint64_t hash = size;
  for (uint32_t i = 0; i < size; i++) hash = (hash ^ words[i]) * SHIM_GOLDEN;
  return (uint32_t)(hash >> 32);
}

static uint32_t write_record(const uint32_t *words, uint32_t size, uint32_t hash, bool is_site) {
  uint32_t needed = HEAD_WORDS + size;
  if (shim_shared->words_used > SD_RECORD_WORDS - needed) return 0;
  if (is_site && shim_shared->sites_used >= SD_SITES) return 0;
  uint32_t position = atomic_fetch_add(&shim_shared->words_used, needed);
  uint32_t site = is_site ? atomic_fetch_add(&shim_shared->sites_used, 1) : 0;
  if (position > SD_RECORD_WORDS - needed || site >= SD_SITES) return 0;
  sd_record *record = (sd_record *)&shim_shared->records[position];
  *record = (sd_record){.hash = hash, .size = size, .site = site};
  memcpy(record->words, words, size * sizeof *words);
  if (is_site) shim_shared->site_records[site] = position;
  return position;
}

static uint32_t look_up(const uint32_t *words, uint32_t size, intent wanted, bool is_site) {
  uint32_t hash = hash_words(words, size);
  uint32_t written = 0;
  for (uint32_t probe = 0; probe < PROBES_MAX; probe++) {
    _Atomic uint32_t *entry = &shim_shared->index[(hash + probe) % SD_INDEX_SIZE];
    uint32_t position = atomic_load_explicit(entry, memory_order_acquire);
    if (!position) {
      if (wanted != FIND && !written) written = write_record(words, size, hash, is_site);
      if (!written || atomic_compare_exchange_strong(entry, &position, written)) return written;
    }
    const sd_record *record = sd_shared_record(shim_shared, position);
    if (record && record->hash == hash && record->size == size && (record->site != 0) == is_site &&
        memcmp(record->words, words, size * sizeof *words) == 0)
      return position;
  }
  return 0;
}

uint32_t shim_intern(const uint32_t *words, uint32_t size) {
  return look_up(words, size, STORE, false);
}

uint32_t shim_intern_text(uint32_t *words, size_t size) {
  size_t count = size / sizeof *words + 1;
  memset((char *)words + size, 0, count * sizeof *words - size);
  return shim_intern(words, (uint32_t)count);
}

static bool is_memory(sd_resource resource) {
  return resource == SD_RESOURCE_HEAP || resource == SD_RESOURCE_PYTHON_OBJECTS;
}

static uint32_t words_with_room(sd_resource resource) {
  uint32_t sixteenths_full = sd_shared_sixteenths_full(shim_shared);
  if (!is_memory(resource) || sixteenths_full < SD_SIXTEENTHS_CROWDED) return SD_SITE_WORDS_MAX;
  return SD_SITE_FRAMES + (sixteenths_full < 15 ? 8 : 2);
}

uint32_t shim_intern_site(const uint32_t *words, uint32_t size) {
  uint32_t allowed = words_with_room(words[SD_SITE_RESOURCE]);
  uint32_t position = size > allowed ? look_up(words, size, FIND, true) : 0;
  // The last sites are kept for descriptors, files and the like, whose stacks are few.
  bool is_full =
      is_memory(words[SD_SITE_RESOURCE]) && shim_shared->sites_used >= SD_SITES / 64 * 63;
  if (!position)
    position = look_up(words, size < allowed ? size : allowed, is_full ? FIND : STORE, true);
  const sd_record *record = sd_shared_record(shim_shared, position);
  return record ? record->site % SD_SITES : words[SD_SITE_RESOURCE];
}
