// From the number of a site to its frames, each of which is looked up once.
#include <inttypes.h>

#include "leak/census/internal.h"
#include "process/symbols.h"

// Each module is opened by itself, as if it had been loaded here.
#define MODULE_START (UINT64_C(1) << 32)
enum { MODULES_OPEN_MAX = 128 };

typedef struct named {
  uint32_t record;
  sd_symbols *symbols; // of a module
  sd_stack frames;     // of a frame: more than one if calls were inlined
  UT_hash_handle hh;
} named;

struct sd_site_names {
  const sd_shared *shared;
  named *known;
  size_t modules_open;
};

const sd_record *sd_site_record(const sd_shared *shared, uint32_t site) {
  if (!shared || site < SD_RESOURCES || site >= SD_SITES) return NULL;
  const sd_record *record = sd_shared_record(shared, shared->site_records[site]);
  return record && record->size >= 1 && record->size <= SD_STACK_DEPTH + 2 ? record : NULL;
}

uint32_t sd_site_stack(const sd_shared *shared, uint32_t site) {
  const sd_record *record = sd_site_record(shared, site);
  return record && record->size > 1 ? site : 0;
}

static const uint32_t *site_calls(void *context, uint32_t site, size_t *count) {
  const sd_record *record = sd_site_record(((sd_site_names *)context)->shared, site);
  *count = record ? record->size - 1 : 0;
  return record ? record->words + 1 : NULL;
}

static named *entry_for(sd_site_names *names, uint32_t record) {
  named *entry = NULL;
  HASH_FIND_BYHASHVALUE(hh, names->known, &record, sizeof record, record * 0x9e3779b1U >> 8, entry);
  if (entry) return entry;
  entry = sd_alloc(1, sizeof *entry);
  entry->record = record;
  HASH_ADD_BYHASHVALUE(hh, names->known, record, sizeof record, record * 0x9e3779b1U >> 8, entry);
  return entry;
}

static void close_modules(sd_site_names *names) {
  for (named *entry = names->known; entry; entry = entry->hh.next)
    sd_symbols_free(SD_MOVE(entry->symbols));
  names->modules_open = 0;
}

static sd_symbols *symbols_of(sd_site_names *names, uint32_t position) {
  named *module = entry_for(names, position);
  if (module->symbols) return module->symbols;
  if (names->modules_open == MODULES_OPEN_MAX) close_modules(names);
  const sd_record *record = sd_shared_record(names->shared, position);
  int size = record && record->size < PATH_MAX ? (int)(record->size * sizeof(uint32_t)) : 0;
  SD_AUTO_FREE char *maps =
      sd_format("%" PRIx64 "-%" PRIx64 " r-xp 0 01:01 1 %.*s\n", MODULE_START, 2 * MODULE_START,
                size, size ? (const char *)record->words : "");
  names->modules_open++;
  return module->symbols = sd_symbols_open(sd_bytes_of(maps));
}

static const sd_stack *frames_of(sd_site_names *names, uint32_t position) {
  named *frame = entry_for(names, position);
  const sd_record *record = sd_shared_record(names->shared, position);
  if (!frame->frames.frames.count && record && record->size == 2)
    sd_symbols_resolve(symbols_of(names, record->words[0]), MODULE_START + record->words[1], true,
                       &frame->frames);
  return &frame->frames;
}

static sd_stack resolve_site(void *context, uint32_t site) {
  sd_stack stack = {0};
  size_t count;
  const uint32_t *calls = site_calls(context, site, &count);
  for (size_t i = 0; i < count; i++) {
    const sd_stack *frames = frames_of(context, calls[i]);
    SD_EACH(frame, &frames->frames) sd_stack_add_frame(&stack, frame);
  }
  return stack;
}

sd_stack_source sd_site_names_open(const sd_shared *shared) {
  sd_site_names *names = sd_alloc(1, sizeof *names);
  names->shared = shared;
  return (sd_stack_source){names, site_calls, resolve_site};
}

void sd_site_names_close(sd_stack_source *source) {
  sd_site_names *names = source->context;
  close_modules(names);
  named *entry = names->known;
  HASH_CLEAR(hh, names->known);
  while (entry) {
    named *next = entry->hh.next;
    sd_stack_free(&entry->frames);
    free(entry);
    entry = next;
  }
  free(names);
}
