// Another process's memory and its maps.
#include <dirent.h>
#include <fnmatch.h>

#include "base/file.h"
#include "hang/observe/sampler.h"

enum { PAGE = 4096, BATCH_PAGES = 256 };
static const uint64_t RESIDENT_MAX = UINT64_C(2) << 30, MAPPED_MAX = UINT64_C(64) << 30;

static bool is_device(const sd_mapping *mapping) {
  return fnmatch("anon_inode:*", mapping->path, 0) == 0 || strcmp(mapping->path, "/[aio]") == 0 ||
         (fnmatch("/dev/*", mapping->path, 0) == 0 && strcmp(mapping->path, "/dev/zero") != 0 &&
          fnmatch("/dev/shm/*", mapping->path, 0) != 0);
}

// sem_open maps a temporary name, which it then swaps for the real one.
static void look_up_in_shm_folder(uint64_t inode, sd_shared_memory *memory) {
  DIR *folder = opendir("/dev/shm");
  if (!folder) return;
  const struct dirent *entry = readdir(folder);
  while (entry && entry->d_ino != inode) entry = readdir(folder);
  if (entry) {
    // Python's multiprocessing makes these names up, and tells only the processes that it starts.
    memory->by_handle = fnmatch("sem.mp-*", entry->d_name, 0) == 0;
    memory->named = !memory->by_handle;
  }
  closedir(folder);
}

static sd_shared_memory describe_shared(const sd_mapping *mapping) {
  sd_shared_memory memory = {.object = mapping->object,
                             .named = !mapping->deleted || is_device(mapping)};
  if (fnmatch("/SYSV*", mapping->path, 0) == 0) {
    memory.by_handle = strcmp(mapping->path, "/SYSV00000000") == 0; // IPC_PRIVATE
    memory.named = !memory.by_handle;
  } else if (fnmatch("/memfd:*", mapping->path, 0) == 0) {
    memory.by_handle = true; // its descriptor may have been sent to anyone
  } else if (fnmatch(memory.named ? "/dev/shm/sem.*" : "/dev/shm/*", mapping->path, 0) == 0) {
    look_up_in_shm_folder(mapping->inode, &memory);
  }
  return memory;
}

static bool is_system_cache(const sd_mapping *mapping) {
  return !mapping->writable &&
         (fnmatch("/usr/*", mapping->path, 0) == 0 || fnmatch("/var/*", mapping->path, 0) == 0);
}

// The leak shim's counters, which no thread of the job waits on.
static bool is_ours(const sd_mapping *mapping) {
  return fnmatch("/memfd:shakedown-*", mapping->path, 0) == 0;
}

static void add_shared(sd_hang_process *process, const sd_mapping *mapping) {
  *SD_PUSH(&process->sampler->shared) =
      (sd_shared_range){mapping->start, mapping->end, mapping->object};
  SD_EACH(memory, &process->memories) {
    if (memory->object == mapping->object) return;
  }
  *SD_PUSH(&process->memories) = describe_shared(mapping);
}

void sd_read_maps(sd_hang_process *process) {
  sd_process_sampler *sampler = process->sampler;
  sampler->shared.count = process->memories.count = 0;
  sampler->python = process->kernel_signals = false;
  process->uses_cuda = sampler->uses_opencl = false;
  sampler->cuda_data = sampler->opencl_data = (sd_shared_range){0};
  sd_proc_read(sd_live_tid(process), "maps", &sampler->maps);
  sd_mapping mapping;
  for (const char *text = sd_buffer_text(&sampler->maps); sd_parse_mapping(&text, &mapping);) {
    if (mapping.executable)
      sampler->python |= fnmatch("python[23]*", sd_base_name(mapping.path), 0) == 0 ||
                         strcmp(sd_base_name(mapping.path), "python") == 0 ||
                         fnmatch("libpython*", sd_base_name(mapping.path), 0) == 0;
    sd_note_device_library(process, &mapping);
    if (!mapping.shared || is_system_cache(&mapping) || is_ours(&mapping)) continue;
    process->kernel_signals |= is_device(&mapping);
    add_shared(process, &mapping);
  }
}

sd_shared_range sd_find_vdso(const sd_hang_process *process) {
  sd_mapping mapping;
  for (const char *text = sd_buffer_text(&process->sampler->maps);
       sd_parse_mapping(&text, &mapping);)
    if (strcmp(mapping.path, "[vdso]") == 0) return (sd_shared_range){mapping.start, mapping.end};
  return (sd_shared_range){0};
}

typedef struct hasher {
  pid_t tid;
  int pagemap;
  const sd_shared_range *skipped;
  size_t skipped_count;
  uint64_t *words; // BATCH_PAGES pages
  uint64_t hash, resident;
} hasher;

static bool hash_pages(hasher *h, uint64_t start, size_t count) {
  size_t size = count * PAGE;
  h->resident += size;
  if (h->resident > RESIDENT_MAX || !sd_peek(h->tid, start, h->words, size)) return false;
  for (const sd_shared_range *skip = h->skipped; skip < h->skipped + h->skipped_count; skip++)
    if (skip->start >= start && skip->end <= start + size)
      memset((char *)h->words + (skip->start - start), 0, skip->end - skip->start);
  uint64_t hash = h->hash;
  for (size_t i = 0; i < size / sizeof *h->words; i++) {
    hash = (hash ^ h->words[i]) * UINT64_C(0x9e3779b97f4a7c15);
    hash ^= hash >> 32;
  }
  h->hash = hash;
  return true;
}

// A guard page counts as swapped, and cannot be read.
static bool has_contents(uint64_t entry) {
  const uint64_t present_or_swapped = UINT64_C(3) << 62, guard = UINT64_C(1) << 58;
  return entry & present_or_swapped && !(entry & guard);
}

// Untouched pages are left alone: reading them would make them real.
static bool hash_mapping(hasher *h, const sd_mapping *mapping) {
  for (uint64_t at = mapping->start; at < mapping->end; at += (uint64_t)BATCH_PAGES * PAGE) {
    uint64_t entries[BATCH_PAGES];
    size_t count =
        (mapping->end - at) / PAGE < BATCH_PAGES ? (mapping->end - at) / PAGE : BATCH_PAGES;
    size_t size = count * sizeof *entries;
    if (pread(h->pagemap, entries, size, (off_t)(at / PAGE * sizeof *entries)) != (ssize_t)size)
      return false;
    for (size_t first = 0, end = 0; first < count; first = ++end) {
      while (end < count && has_contents(entries[end])) end++;
      if (end > first && !hash_pages(h, at + first * PAGE, end - first)) return false;
    }
  }
  return true;
}

bool sd_hash_memory(const sd_hang_process *process, const sd_shared_range *skipped,
                    size_t skipped_count, uint64_t *hash) {
  pid_t tid = sd_live_tid(process);
  SD_AUTO_BUFFER maps = {0};
  SD_AUTO_FD pagemap = sd_proc_open(tid, "pagemap");
  SD_AUTO_FREE uint64_t *words = sd_alloc(BATCH_PAGES, PAGE);
  hasher h = {tid, pagemap, skipped, skipped_count, words, SD_HASH_START, 0};
  if (pagemap < 0 || !sd_proc_read(tid, "maps", &maps)) return false;
  uint64_t mapped = 0;
  sd_mapping mapping;
  for (const char *text = sd_buffer_text(&maps); sd_parse_mapping(&text, &mapping);) {
    if (!mapping.writable || is_device(&mapping) || is_ours(&mapping)) continue;
    mapped += mapping.end - mapping.start;
    if (mapped > MAPPED_MAX || !hash_mapping(&h, &mapping)) return false;
  }
  *hash = h.hash;
  return true;
}
