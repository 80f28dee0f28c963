// Finds the interpreter in another process, and reads its memory.
#include <fcntl.h>
#include <fnmatch.h>
#include <gelf.h>

#include "base/file.h"
#include "base/io.h"
#include "process/maps.h"
#include "process/python/threads.h"

enum { PAGE = 4096, PAGES_KEPT = 61, FILES_KEPT = 8, ATTEMPTS = 4 };

// All that sd_py_identify asks for.
static const char *const symbol_names[] = {"PyCode_Type",         "PyType_Type", "_PyRuntime",
                                           "Py_Version",          "Py_NewRef",   "PyCMethod_New",
                                           "_Py_NegativeRefcount"};
enum { SYMBOL_COUNT = SD_COUNT(symbol_names) };

typedef struct file_symbols {
  uint64_t object;
  uint64_t offsets[SYMBOL_COUNT]; // from the start of the file's first mapping; 0 if it has none
} file_symbols;

typedef struct remote {
  pid_t tid;
  uint64_t addresses[SYMBOL_COUNT];
  // One call reads a whole page, which also makes neighbouring frames of one moment.
  uint64_t page_starts[PAGES_KEPT];
  uint8_t pages[PAGES_KEPT][PAGE];
} remote;

static void read_symbol_table(Elf *elf, Elf_Scn *section, const GElf_Shdr *header, uint64_t base,
                              file_symbols *out) {
  Elf_Data *data = elf_getdata(section, NULL);
  GElf_Sym symbol;
  for (int i = 0; data && gelf_getsym(data, i, &symbol); i++) {
    const char *name = elf_strptr(elf, header->sh_link, symbol.st_name);
    if (!name || symbol.st_shndx == SHN_UNDEF || strncmp(name + (*name == '_'), "Py", 2) != 0)
      continue;
    for (size_t which = 0; which < SYMBOL_COUNT; which++)
      if (strcmp(name, symbol_names[which]) == 0) out->offsets[which] = symbol.st_value - base;
  }
}

// A stripped interpreter still exports these, since extension modules link against them.
static void read_symbols(int fd, file_symbols *out) {
  elf_version(EV_CURRENT);
  Elf *elf = elf_begin(fd, ELF_C_READ_MMAP, NULL);
  GElf_Phdr first = {0};
  for (int i = 0; first.p_type != PT_LOAD && gelf_getphdr(elf, i, &first); i++) continue;
  GElf_Shdr header;
  for (Elf_Scn *section = elf_nextscn(elf, NULL); section; section = elf_nextscn(elf, section))
    if (gelf_getshdr(section, &header) &&
        (header.sh_type == SHT_DYNSYM || header.sh_type == SHT_SYMTAB))
      read_symbol_table(elf, section, &header, first.p_vaddr - first.p_offset, out);
  elf_end(elf);
}

static const file_symbols *symbols_of(pid_t tid, const sd_mapping *file, bool is_executable) {
  static _Thread_local file_symbols known[FILES_KEPT];
  static _Thread_local size_t next;
  for (size_t i = 0; i < FILES_KEPT; i++)
    if (known[i].object == file->object) return &known[i];
  SD_AUTO_FREE char *path = sd_format("/proc/%d/root%s", tid, file->path);
  SD_AUTO_FD fd = file->deleted ? -1 : open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
  if (fd < 0 && is_executable) fd = sd_proc_open(tid, "exe");
  if (fd < 0) return NULL;
  file_symbols *symbols = &known[next++ % FILES_KEPT];
  *symbols = (file_symbols){.object = file->object};
  read_symbols(fd, symbols);
  return symbols;
}

// The executable comes first, as it does for the loader: it may hold a copy of a library's object.
// Says whether a file is named like an interpreter.
static bool find_symbols(remote *process, const char *maps) {
  bool is_executable = true, has_python_file = false;
  sd_mapping file;
  for (const char *text = maps; sd_parse_mapping(&text, &file);) {
    if (file.offset || !file.object || file.shared) continue;
    const char *name = sd_base_name(file.path);
    bool is_python = fnmatch("python[23]*", name, 0) == 0 || fnmatch("libpython*", name, 0) == 0;
    const file_symbols *symbols =
        is_python || is_executable ? symbols_of(process->tid, &file, is_executable) : NULL;
    for (size_t i = 0; symbols && i < SYMBOL_COUNT; i++)
      if (symbols->offsets[i] && !process->addresses[i])
        process->addresses[i] = file.start + symbols->offsets[i];
    char byte = 0;
    has_python_file |= is_python && sd_peek(process->tid, file.start, &byte, 1);
    is_executable = false;
  }
  return has_python_file;
}

static uint64_t symbol_address(void *context, const char *name) {
  for (size_t i = 0; i < SYMBOL_COUNT; i++)
    if (strcmp(name, symbol_names[i]) == 0) return ((const remote *)context)->addresses[i];
  return 0;
}

static bool read_memory(void *context, uint64_t address, void *out, size_t size) {
  remote *process = context;
  uint64_t into = address % PAGE, start = address - into, slot = start / PAGE % PAGES_KEPT;
  if (!start) return false;
  if (into + size > PAGE) return sd_peek(process->tid, address, out, size);
  if (process->page_starts[slot] != start) {
    bool read = sd_peek(process->tid, start, process->pages[slot], PAGE);
    process->page_starts[slot] = read ? start : 0;
    if (!read) return false;
  }
  memcpy(out, process->pages[slot] + into, size);
  return true;
}

static bool any_torn(const sd_py_threads *threads) {
  SD_EACH(thread, threads) {
    if (thread->torn) return true;
  }
  return false;
}

sd_py_build sd_py_read_process(pid_t tid, const char *maps, sd_py_threads *out) {
  SD_AUTO_FREE remote *process = sd_alloc(1, sizeof *process);
  process->tid = tid;
  bool has_python_file = find_symbols(process, maps);
  sd_py py = {.symbol = symbol_address, .read = read_memory, .context = process};
  sd_py_build build = sd_py_identify(&py);
  if (build == SD_PY_ABSENT) return has_python_file ? SD_PY_NO_SYMBOLS : SD_PY_ABSENT;
  char byte = 0;
  if (!sd_peek(tid, py.code_type, &byte, 1)) return SD_PY_ABSENT;
  if (build != SD_PY_READABLE) return build;
  sd_py_read_threads(&py, out);
  for (int attempt = 1; attempt < ATTEMPTS && any_torn(out); attempt++) {
    sd_py_threads_free(out);
    memset(process->page_starts, 0, sizeof process->page_starts);
    sd_py_read_threads(&py, out);
  }
  return build;
}
