// _dl_find_object for our preloaded libraries, in a build for glibc before 2.35.
//
// dl_iterate_phdr would do, but it takes a lock of the loader's, and we may be inside malloc: a
// child that was forked while another thread held it would never get out. So this reads
// /proc/self/maps.
#include <errno.h>
#include <fcntl.h>
#include <link.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdlib.h>
#include <string.h>

#include "process/arch/x86_64/shim.h"

#if !__GLIBC_PREREQ(2, 35)

enum { PATH_SIZE = 512, KNOWN_MAX = 256 };

typedef struct known_module {
  _Atomic uintptr_t start; // 0 while it is being written
  uintptr_t end;
  uint64_t code_version;
  struct link_map link; // has only the name and the address
  char path[PATH_SIZE];
} known_module;

static known_module known[KNOWN_MAX];
static _Atomic size_t known_count;

static __typeof__(&_dl_find_object) in_glibc; // where it runs on a newer one

// The shim changes this when a library is unloaded. Without it, one that takes another's place and
// has its very size keeps its name.
extern _Atomic uint64_t shim_code_version __attribute__((weak, visibility("hidden")));
static uint64_t code_version(void) { return &shim_code_version ? shim_code_version : 0; }

// The library's own constructor follows, and clears dlerror.
__attribute__((constructor(101))) static void look_in_glibc(void) {
  in_glibc = (__typeof__(in_glibc))dlsym(RTLD_NEXT, "_dl_find_object");
}

// The kernel reads the mask before it refuses the request.
static bool is_readable(uintptr_t address) {
  return SHIM_SYSCALL(SYS_rt_sigprocmask, -1, address, NULL, sizeof(shim_signals)) == -EINVAL;
}

// Returns the module's end, or 0 if none starts there.
static uintptr_t describe(uintptr_t start, struct dl_phdr_info *out) {
  const ElfW(Ehdr) *head = (const ElfW(Ehdr) *)start;
  if (!start || !is_readable(start) || memcmp(head->e_ident, ELFMAG, SELFMAG) != 0) return 0;
  const ElfW(Phdr) *parts = (const ElfW(Phdr) *)(start + head->e_phoff);
  if (!is_readable((uintptr_t)parts) || !is_readable((uintptr_t)(parts + head->e_phnum - 1)))
    return 0;
  uintptr_t low = UINTPTR_MAX, high = 0;
  for (const ElfW(Phdr) *part = parts; part < parts + head->e_phnum; part++) {
    if (part->p_type != PT_LOAD) continue;
    if (part->p_vaddr < low) low = part->p_vaddr & -(uintptr_t)getpagesize();
    if (part->p_vaddr + part->p_memsz > high) high = part->p_vaddr + part->p_memsz;
  }
  *out = (struct dl_phdr_info){start - low, "", parts, head->e_phnum};
  return high ? out->dlpi_addr + high : 0;
}

// The kernel leaves the gap between the loader's own segments free, and other libraries land in it.
static bool has_segment_at(const struct dl_phdr_info *module, uintptr_t address) {
  uintptr_t page = (uintptr_t)getpagesize();
  for (const ElfW(Phdr) *part = module->dlpi_phdr; part < module->dlpi_phdr + module->dlpi_phnum;
       part++) {
    uintptr_t start = module->dlpi_addr + part->p_vaddr;
    if (part->p_type == PT_LOAD && address >= (start & -page) && address < start + part->p_memsz)
      return true;
  }
  return false;
}

typedef struct search {
  uintptr_t address, start;
  char *path; // of the mapping at `start`
} search;

// A module starts with the last mapping of a file's beginning that is not above the address.
// Returns false once it is past that.
static bool read_mapping(search *it, char *line) {
  uintptr_t start = strtoul(line, &line, 16);
  if (start > it->address) return false;
  const char *path = strchr(line, '/'), *offset = strchr(line, ' ');
  if (!path || strtoul(offset + sizeof "rwxp", NULL, 16) != 0) return true;
  // A linker may put several segments in a small file's first page.
  if (it->start && strcmp(it->path, path) == 0) return true;
  it->start = start;
  strncpy(it->path, path, PATH_SIZE - 1);
  return true;
}

static void search_maps(search *it) {
  long fd = SHIM_SYSCALL(SYS_openat, AT_FDCWD, "/proc/self/maps", O_RDONLY | O_CLOEXEC);
  char text[512], line[PATH_SIZE];
  size_t used = 0;
  bool goes_on = fd >= 0;
  for (long size; goes_on && (size = SHIM_SYSCALL(SYS_read, fd, text, sizeof text)) > 0;) {
    for (long i = 0; goes_on && i < size; i++) {
      if (text[i] != '\n' && used < sizeof line - 1) line[used++] = text[i];
      if (text[i] != '\n') continue;
      line[used] = '\0';
      used = 0;
      goes_on = read_mapping(it, line);
    }
  }
  if (fd >= 0) SHIM_SYSCALL(SYS_close, fd);
}

static known_module *learn(uintptr_t address) {
  known_module *module = &known[known_count++ % KNOWN_MAX];
  module->start = 0;
  module->code_version = code_version();
  search it = {address, 0, module->path};
  search_maps(&it);
  char *deleted = strstr(module->path, " (deleted)");
  if (deleted) *deleted = '\0';
  module->link.l_name = module->path;
  struct dl_phdr_info parts = {0};
  module->end = describe(it.start, &parts);
  module->link.l_addr = parts.dlpi_addr;
  if (!has_segment_at(&parts, address)) return NULL;
  module->start = it.start;
  return module;
}

static known_module *recall(uintptr_t address) {
  for (size_t i = 0; i < known_count && i < KNOWN_MAX; i++) {
    known_module *module = &known[i];
    uintptr_t start = module->start;
    struct dl_phdr_info parts;
    if (start && start <= address && address < module->end &&
        module->code_version == code_version() && describe(start, &parts) == module->end &&
        has_segment_at(&parts, address))
      return module;
  }
  return NULL;
}

int _dl_find_object(void *address, struct dl_find_object *out) {
  if (in_glibc) return in_glibc(address, out);
  known_module *module = recall((uintptr_t)address);
  if (!module) module = learn((uintptr_t)address);
  if (!module) return -1;
  *out = (struct dl_find_object){0, (void *)module->start, (void *)module->end, &module->link};
  return 0;
}

typedef int module_visitor(struct dl_phdr_info *module, size_t size, void *context);
int __wrap_dl_iterate_phdr(module_visitor *visit, void *context);

// For libgcc's unwinder, whose context begins with the address that it looks for. The short size
// keeps it from its cache, which relies on the loader's lock.
int __wrap_dl_iterate_phdr(module_visitor *visit, void *context) {
  struct dl_find_object found;
  struct dl_phdr_info module;
  if (_dl_find_object(*(void **)context, &found) != 0 ||
      !describe((uintptr_t)found.dlfo_map_start, &module))
    return 0;
  return visit(&module, offsetof(struct dl_phdr_info, dlpi_adds), context);
}

#endif
