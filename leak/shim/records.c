// The table of modules, frames and sites that all processes fill together, without a lock: a record
// is written in full, and only then put into the index.
#include <string.h>

#include "leak/shim/shim.h"

enum { PROBES_MAX = 128, HEAD_WORDS = sizeof(sd_record) / sizeof(uint32_t) };

typedef enum intent { FIND, STORE } intent;

static uint32_t hash_words(const uint32_t *words, uint32_t size) {
  uint64_t hash = size;
  for (uint32_t i = 0; i < size; i++) hash = (hash ^ words[i]) * UINT64_C(0x9e3779b97f4a7c15);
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

// Shorter stacks are fewer, so the last room lasts much longer than the first.
static uint32_t depth_with_room(void) {
  uint32_t sites = shim_shared->sites_used / (SD_SITES / 16);
  uint32_t words = shim_shared->words_used / (SD_RECORD_WORDS / 16);
  uint32_t sixteenths_full = sites > words ? sites : words;
  if (sixteenths_full < 10) return SD_STACK_DEPTH;
  return sixteenths_full < 15 ? 8 : 2;
}

uint32_t shim_intern_site(const uint32_t *words, uint32_t size) {
  uint32_t position = look_up(words, size, FIND, true);
  if (!position) {
    uint32_t allowed = 1 + (words[0] == SD_RESOURCE_HEAP ? depth_with_room() : SD_STACK_DEPTH);
    position = look_up(words, size < allowed ? size : allowed, STORE, true);
  }
  const sd_record *record = sd_shared_record(shim_shared, position);
  return record ? record->site % SD_SITES : words[0];
}
