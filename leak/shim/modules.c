// The program's executable and libraries: their records, and their ends.
#include <dlfcn.h>
#include <fcntl.h>
#include <link.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "leak/shim/record_cache.h"
#include "leak/shim/rules.h"

_Atomic uint64_t shim_code_version;

// Where the modules that have rules were loaded. With more than fit, any dlclose voids all rules.
static _Atomic uintptr_t module_starts[512];
static _Atomic size_t module_count;
enum { MODULES_MAX = sizeof module_starts / sizeof *module_starts };

// The loader maps only a part of a file, and the rest can be reached only through that mapping once
// the file is deleted. This duplicates its first page (Linux 5.13) and stretches that over the
// whole, which ends with the table of sections.
static uint32_t copy_file(const ElfW(Ehdr) * head) {
  enum { POPULATE_READ = 22, SIZE_MAX_WORDS = SD_COPY_WORDS_MAX / 2 };
  if (memcmp(head->e_ident, ELFMAG, SELFMAG) != 0) return 0;
  const ElfW(Phdr) *first = (const ElfW(Phdr) *)((const char *)head + head->e_phoff);
  if (head->e_phoff + head->e_phnum * sizeof *first > SD_PAGE_SIZE) return 0;
  // Duplicating a page drops the original's changes, so it must never have been writable.
  for (const ElfW(Phdr) *part = first; part < first + head->e_phnum; part++)
    if (part->p_type == PT_LOAD && part->p_offset == 0 && part->p_flags != PF_R) return 0;
  size_t words = (head->e_shoff + (size_t)head->e_shnum * head->e_shentsize) / sizeof(uint32_t);
  if (words > SIZE_MAX_WORDS || shim_shared->copy_words + words > SD_COPY_WORDS_MAX) return 0;
  long page =
      SHIM_SYSCALL(SYS_mremap, head, SD_PAGE_SIZE, SD_PAGE_SIZE, MREMAP_MAYMOVE | MREMAP_DONTUNMAP);
  if (page < 0) return 0;
  size_t size = words * sizeof(uint32_t);
  long whole = SHIM_SYSCALL(SYS_mremap, page, SD_PAGE_SIZE, size, MREMAP_MAYMOVE);
  // A file that has been cut short fails here, where reading it would raise SIGBUS.
  bool is_whole = whole >= 0 && SHIM_SYSCALL(SYS_madvise, whole, size, POPULATE_READ) == 0;
  uint32_t copy = is_whole ? shim_intern((const uint32_t *)whole, (uint32_t)words) : 0;
  if (copy) shim_shared->copy_words += (uint32_t)words;
  SHIM_SYSCALL(SYS_munmap, whole >= 0 ? whole : page, whole >= 0 ? size : SD_PAGE_SIZE);
  return copy;
}

static bool starts_with(const char *path, const char *folder) {
  return strncmp(path, folder, strnlen(folder, SD_LOGGED_PATH_MAX)) == 0;
}

// Tuners build launchers and kernels in temporary folders, load them, and delete them.
static void copy_if_temporary(const char *path, uint32_t record, const void *start) {
  bool is_temporary = starts_with(path, shim_shared->temporary_folder) ||
                      starts_with(path, "/tmp/") || starts_with(path, "/proc/") ||
                      SHIM_SYSCALL(SYS_faccessat, AT_FDCWD, path, F_OK) != 0;
  if (!is_temporary || strstr(path, "/site-packages/")) return;
  for (sd_module_copy *copy = shim_shared->copies; copy < shim_shared->copies + SD_COPIES; copy++) {
    uint32_t known = 0;
    bool is_new = atomic_compare_exchange_strong(&copy->path, &known, record);
    if (is_new) copy->bytes = copy_file(start);
    if (is_new || known == record) return;
  }
}

static uint32_t intern_module(const char *name, const void *start) {
  union {
    char text[SD_LOGGED_PATH_MAX];
    uint32_t words[SD_LOGGED_PATH_MAX / sizeof(uint32_t)];
  } path = {{0}};
  size_t room = sizeof path.text - 1;
  if (!*name) {
    SHIM_SYSCALL(SYS_readlinkat, AT_FDCWD, "/proc/self/exe", path.text, room);
  } else {
    if (*name != '/' && SHIM_SYSCALL(SYS_getcwd, path.text, room - 1) > 0)
      path.text[strlen(path.text)] = '/';
    size_t used = strlen(path.text);
    memcpy(path.text + used, name, strnlen(name, room - used));
  }
  uint32_t record = shim_intern_text(path.words, strlen(path.text));
  if (record && *name) copy_if_temporary(path.text, record, start);
  return record;
}

uint32_t shim_module_record(const struct dl_find_object *module) {
  uintptr_t start = (uintptr_t)module->dlfo_map_start;
  uint64_t key = shim_mix(start, shim_code_version);
  uint32_t record = shim_recall(key);
  if (record) return record;
  size_t at = module_count++;
  if (at < MODULES_MAX) module_starts[at] = start;
  return shim_remember(key, intern_module(module->dlfo_link_map->l_name, module->dlfo_map_start));
}

static bool all_modules_remain(void) {
  struct dl_find_object module;
  size_t count = module_count;
  for (size_t i = 0; i < count; i++)
    if (i == MODULES_MAX || _dl_find_object((void *)module_starts[i], &module) != 0) return false;
  return true;
}

static int read_loads(struct dl_phdr_info *module, size_t size, void *loads) {
  *(unsigned long long *)loads = module->dlpi_adds;
  return 1;
}

// A tuner unloads a kernel in each trial, but kernels seldom allocate, so the rules mostly stay.
// If anything was loaded meanwhile, it may stand in the place of what has gone.
SHIM_EXPORT int dlclose(void *handle) {
  unsigned long long loads_before = 0, loads_after = 0;
  SHIM_NEXT(dl_iterate_phdr)(read_loads, &loads_before);
  int result = SHIM_NEXT(dlclose)(handle);
  bool all_remain = all_modules_remain();
  SHIM_NEXT(dl_iterate_phdr)(read_loads, &loads_after);
  if (!all_remain || loads_after != loads_before) {
    module_count = 0;
    shim_code_version += SHIM_GOLDEN;
  }
  return result;
}
