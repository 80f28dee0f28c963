// From the number of a site to its frames, each of which is looked up once.
#include <inttypes.h>
#include <sys/mman.h>

#include "leak/census/internal.h"
#include "process/symbols.h"

// Each module is opened by itself, as if it had been loaded here.
#define MODULE_START (UINT64_C(1) << 32)
enum { MODULES_OPEN_MAX = 128, CALLS_MAX = 1024 };

typedef struct named {
  uint32_t record;
  int copy_fd;             // of a module that is gone, or 0
  sd_symbols *symbols;     // of a module
  sd_stack frames;         // of a frame: more than one if calls were inlined
  SD_LIST(uint32_t) calls; // of a site
  UT_hash_handle hh;
} named;

struct sd_site_names {
  const sd_shared *shared;
  named *known;
  size_t modules_open;
};

// NULL unless there is one, of a size within these.
static const sd_record *record_at(const sd_shared *shared, uint32_t position, uint32_t least,
                                  uint32_t most) {
  const sd_record *record = sd_shared_record(shared, position);
  return record && record->size >= least && record->size <= most ? record : NULL;
}

static const sd_record *site_record(const sd_shared *shared, uint32_t site) {
  if (!shared || site < SD_RESOURCES || site >= SD_SITES) return NULL;
  return record_at(shared, shared->site_records[site], SD_SITE_FRAMES, SD_SITE_WORDS_MAX);
}

sd_resource sd_site_resource(const sd_shared *shared, uint32_t site) {
  const sd_record *record = site_record(shared, site);
  uint32_t resource = record ? record->words[SD_SITE_RESOURCE] : site;
  return resource < SD_RESOURCES ? resource : SD_RESOURCES;
}

uint32_t sd_site_stack(const sd_shared *shared, uint32_t site) {
  const sd_record *record = site_record(shared, site);
  return record && (record->size > SD_SITE_FRAMES || record->words[SD_SITE_CALLERS]) ? site : 0;
}

// The caller frees it.
static char *text_at(const sd_shared *shared, uint32_t position) {
  const sd_record *record = record_at(shared, position, 1, PATH_MAX);
  return sd_format("%.*s", record ? (int)(record->size * sizeof(uint32_t)) : 0,
                   record ? (const char *)record->words : "");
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

static const uint32_t *site_calls(void *context, uint32_t site, size_t *count) {
  sd_site_names *names = context;
  const sd_record *record = site_record(names->shared, site);
  *count = 0;
  if (!record) return NULL;
  named *entry = entry_for(names, names->shared->site_records[site]);
  if (!entry->calls.count) {
    for (uint32_t i = SD_SITE_FRAMES; i < record->size && i < SD_SITE_WORDS_MAX; i++)
      *SD_PUSH(&entry->calls) = record->words[i];
    uint32_t callers = record->words[SD_SITE_CALLERS];
    while (entry->calls.count < CALLS_MAX &&
           (record = record_at(names->shared, callers, SD_CALLERS_WORDS, SD_CALLERS_WORDS))) {
      *SD_PUSH(&entry->calls) = record->words[0];
      callers = record->words[1];
    }
  }
  *count = entry->calls.count;
  return entry->calls.items;
}

static void close_modules(sd_site_names *names) {
  for (named *entry = names->known; entry; entry = entry->hh.next) {
    sd_symbols_free(SD_MOVE(entry->symbols));
    if (entry->copy_fd > 0) close(entry->copy_fd);
    entry->copy_fd = 0;
  }
  names->modules_open = 0;
}

// A file with what the shim has kept of this module, or 0.
static int open_copy(const sd_shared *shared, uint32_t path) {
  const sd_record *bytes = NULL;
  for (size_t i = 0; i < SD_COPIES && !bytes; i++)
    if (shared->copies[i].path == path) bytes = sd_shared_record(shared, shared->copies[i].bytes);
  int fd = bytes ? memfd_create("module", MFD_CLOEXEC) : -1;
  if (fd > 0 && write(fd, bytes->words, bytes->size * sizeof(uint32_t)) > 0) return fd;
  sd_close(&fd);
  return 0;
}

static const named *open_module(sd_site_names *names, uint32_t position) {
  named *module = entry_for(names, position);
  if (module->symbols) return module;
  if (names->modules_open == MODULES_OPEN_MAX) close_modules(names);
  SD_AUTO_FREE char *path = text_at(names->shared, position);
  bool is_gone = access(path, F_OK) != 0 || strncmp(path, "/proc/", strlen("/proc/")) == 0;
  if (is_gone) module->copy_fd = open_copy(names->shared, position);
  if (module->copy_fd) sd_set_text(&path, "/proc/self/fd/%d", module->copy_fd);
  SD_AUTO_FREE char *maps = sd_format("%" PRIx64 "-%" PRIx64 " r-xp 0 01:01 1 %s\n", MODULE_START,
                                      2 * MODULE_START, path);
  names->modules_open++;
  module->symbols = sd_symbols_open(sd_bytes_of(maps));
  sd_symbols_skip_system_lines(module->symbols);
  return module;
}

static sd_stack native_frames(sd_site_names *names, const uint32_t *words) {
  sd_stack stack = {0};
  const named *module = open_module(names, words[0]);
  sd_symbols_resolve(module->symbols, MODULE_START + words[1], true, &stack);
  for (size_t i = 0; module->copy_fd && i < stack.frames.count; i++) {
    free(stack.frames.items[i].module);
    stack.frames.items[i].module = text_at(names->shared, words[0]);
  }
  return stack;
}

static sd_stack python_frame(const sd_shared *shared, const uint32_t *words) {
  SD_AUTO_FREE char *file = text_at(shared, words[0]);
  SD_AUTO_FREE char *function = text_at(shared, words[1]);
  SD_AUTO_STACK alone = {0};
  sd_stack_add_frame(&alone, &(sd_frame){.function = *function ? function : NULL,
                                         .file = *file ? file : NULL,
                                         .line = (int)(words[2] & INT_MAX),
                                         .python = true});
  return sd_stack_interleave(&(sd_stack){0}, &alone); // which reads the line's text
}

static const sd_stack *frames_of(sd_site_names *names, uint32_t position) {
  named *frame = entry_for(names, position);
  const sd_record *record = sd_shared_record(names->shared, position);
  if (frame->frames.frames.count || !record) return &frame->frames;
  if (record->size == SD_PYTHON_FRAME_WORDS)
    frame->frames = python_frame(names->shared, record->words);
  else if (record->size == SD_NATIVE_FRAME_WORDS)
    frame->frames = native_frames(names, record->words);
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
    free(entry->calls.items);
    free(entry);
    entry = next;
  }
  free(names);
}
