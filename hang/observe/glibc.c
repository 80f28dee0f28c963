// glibc's thread descriptors: whose a pthread_t is, and which threads a fork left behind.
#include <fcntl.h>
#include <fnmatch.h>
#include <gelf.h>

#include "base/file.h"
#include "hang/observe/sampler.h"
#include "process/calls.h"

// From glibc 2.34 the lists are the loader's. Before, they and all the rest are libpthread's own.
enum { SIZE, TID, LIST, ROUTINE, CANCEL_STATE, GLOBALS, USER_STACKS, CACHE, USED, SYMBOL_COUNT };
enum { LOST_MAX = 4096, EXITING = 0x10, WAKES_MAX = 1024, LIST_SIZE = 16 };
enum { DESCRIPTOR_ALIGNMENT = 64, DESCRIPTOR_SIZE_MAX = 1 << 14 };

typedef struct libc_symbols {
  uint64_t object; // of the library file
  uint64_t offsets[SYMBOL_COUNT];
} libc_symbols;

static void read_symbol_table(Elf *elf, Elf_Scn *section, const GElf_Shdr *header,
                              libc_symbols *out) {
  static const char *const names[SYMBOL_COUNT] = {
      [SIZE] = "_thread_db_sizeof_pthread",
      [TID] = "_thread_db_pthread_tid",
      [LIST] = "_thread_db_pthread_list",
      [ROUTINE] = "_thread_db_pthread_start_routine",
      [CANCEL_STATE] = "_thread_db_pthread_cancelhandling",
      [GLOBALS] = "__nptl_rtld_global",
      [USER_STACKS] = "_thread_db_rtld_global__dl_stack_user",
      [CACHE] = "stack_cache",
      [USED] = "stack_used"};
  Elf_Data *data = elf_getdata(section, NULL);
  GElf_Sym symbol;
  for (int i = 0; data && gelf_getsym(data, i, &symbol); i++) {
    const char *name = elf_strptr(elf, header->sh_link, symbol.st_name);
    for (size_t which = 0; name && which < SYMBOL_COUNT; which++)
      if (strcmp(name, names[which]) == 0) out->offsets[which] = symbol.st_value;
  }
}

static const libc_symbols *symbols_of(pid_t tid, const sd_mapping *libc) {
  static libc_symbols last; // nearly every process uses the same library
  if (last.object == libc->object) return &last;
  last = (libc_symbols){.object = libc->object};
  SD_AUTO_FREE char *path = sd_format("/proc/%d/root%s", tid, libc->path);
  SD_AUTO_FD fd = libc->deleted ? -1 : open(path, O_RDONLY | O_CLOEXEC);
  // Perhaps only because the process has ended.
  if (fd < 0) last.object = 0;
  elf_version(EV_CURRENT);
  Elf *elf = elf_begin(fd, ELF_C_READ_MMAP, NULL);
  GElf_Shdr header;
  for (Elf_Scn *section = elf_nextscn(elf, NULL); section; section = elf_nextscn(elf, section))
    if (gelf_getshdr(section, &header) &&
        (header.sh_type == SHT_DYNSYM || header.sh_type == SHT_SYMTAB))
      read_symbol_table(elf, section, &header, &last);
  elf_end(elf);
  return &last;
}

// The head of a ring, which its first member points back to.
static bool is_list(pid_t tid, uint64_t head) {
  uint64_t next = 0, back = 0;
  return sd_peek(tid, head, &next, sizeof next) &&
         sd_peek(tid, next + sizeof next, &back, sizeof back) && back == head;
}

static sd_libc_layout read_layout(pid_t tid, const sd_mapping *libc) {
  const libc_symbols *symbols = symbols_of(tid, libc);
  // Each _thread_db_ symbol of a field is a size in bits, a count and an offset.
  uint32_t fields[SYMBOL_COUNT][3] = {{0}};
  bool has[SYMBOL_COUNT];
  for (size_t i = 0; i < SYMBOL_COUNT; i++)
    has[i] = symbols->offsets[i] &&
             sd_peek(tid, libc->start + symbols->offsets[i], fields[i], sizeof fields[i]);
  sd_libc_layout layout = {.size = fields[SIZE][0],
                           .tid = fields[TID][2],
                           .list = fields[LIST][2],
                           .routine = fields[ROUTINE][2],
                           .cancel_state = fields[CANCEL_STATE][2]};
  if (has[GLOBALS] && has[USER_STACKS]) {
    // That of user-supplied stacks lies between the two.
    uint64_t user_stacks = sd_load_le64(fields[GLOBALS]) + fields[USER_STACKS][2];
    layout.stack_cache = user_stacks + LIST_SIZE;
    layout.stacks_used = user_stacks - LIST_SIZE;
  } else if (has[CACHE] && has[USED]) {
    layout.stack_cache = libc->start + symbols->offsets[CACHE];
    layout.stacks_used = libc->start + symbols->offsets[USED];
  }
  layout.knows_descriptors =
      fields[TID][0] == 32 && layout.tid < layout.size && layout.size <= DESCRIPTOR_SIZE_MAX;
  layout.knows_lists = layout.knows_descriptors && has[LIST] && has[ROUTINE] && has[CANCEL_STATE] &&
                       is_list(tid, layout.stack_cache) && is_list(tid, layout.stacks_used);
  return layout;
}

static bool keeps_threads(const sd_mapping *mapping) {
  const char *name = sd_base_name(mapping->path);
  return fnmatch("libc.so*", name, 0) == 0 || fnmatch("libpthread-2.*", name, 0) == 0;
}

// It is read again until it passes its checks, which it cannot while the library is being loaded.
const sd_libc_layout *sd_libc_layout_of(const sd_hang_process *process) {
  sd_libc_layout *layout = &process->sampler->layout;
  sd_mapping mapping;
  for (const char *text = sd_buffer_text(&process->sampler->maps);
       !layout->knows_lists && sd_parse_mapping(&text, &mapping);) {
    if (mapping.offset || !keeps_threads(&mapping)) continue;
    *layout = read_layout(sd_live_tid(process), &mapping);
    break;
  }
  return layout;
}

bool sd_tid_of_pthread(sd_hang_process *process, uint64_t pthread, pid_t *tid) {
  uint64_t self = 0;
  if (!sd_peek(sd_live_tid(process), pthread + SD_PTHREAD_SELF_OFFSET, &self, sizeof self) ||
      self != pthread)
    return false;
  const sd_libc_layout *layout = sd_libc_layout_of(process);
  return layout->knows_descriptors &&
         sd_peek(sd_live_tid(process), pthread + layout->tid, tid, sizeof *tid);
}

pid_t sd_tid_of_descriptor_around(sd_hang_process *process, uint64_t address) {
  const sd_libc_layout *layout = sd_libc_layout_of(process);
  pid_t tid = 0;
  for (uint64_t start = address - address % DESCRIPTOR_ALIGNMENT;
       layout->knows_descriptors && address - start < layout->size; start -= DESCRIPTOR_ALIGNMENT)
    if (sd_tid_of_pthread(process, start, &tid) && sd_find_thread(process, tid)) return tid;
  return 0;
}

// The same descriptor is still in use in the ancestor that has the thread.
static pid_t tid_in_ancestor(const sd_snapshot *snapshot, const sd_hang_process *process,
                             uint64_t tid_address) {
  for (size_t step = 0; process->forked && step < snapshot->processes.count; step++) {
    process = sd_find_process(snapshot, process->parent);
    pid_t tid = 0;
    if (!process) break;
    if (sd_peek(sd_live_tid(process), tid_address, &tid, sizeof tid) &&
        sd_find_thread(process, tid))
      return tid;
  }
  return 0;
}

// Fork moves the other threads' descriptors to the cache, with their ids cleared. One that had
// exited before is there too, but is marked as exiting. _Fork leaves them in use, ids and all.
static void walk_descriptors(const sd_snapshot *snapshot, sd_hang_process *process,
                             const sd_libc_layout *layout, uint64_t list) {
  pid_t reader = sd_live_tid(process);
  uint64_t link = list;
  for (int i = 0; i < LOST_MAX && sd_peek(reader, link, &link, sizeof link); i++) {
    uint64_t pthread = link - layout->list, routine = 0;
    pid_t tid = 0;
    uint32_t state = 0;
    if (link == list || !sd_tid_of_pthread(process, pthread, &tid)) return;
    pid_t inherited = tid_in_ancestor(snapshot, process, pthread + layout->tid);
    bool is_lost = list == layout->stack_cache ? tid == 0 : tid > 0 && tid == inherited;
    if (is_lost && sd_peek(reader, pthread + layout->cancel_state, &state, sizeof state) &&
        !(state & EXITING) && sd_peek(reader, pthread + layout->routine, &routine, sizeof routine))
      *SD_PUSH(&process->lost) = (sd_lost_thread){inherited, routine};
  }
}

static const sd_thread *thread_of_ancestor(const sd_snapshot *snapshot,
                                           const sd_hang_process *process, pid_t tid) {
  const sd_thread *thread = NULL;
  for (size_t step = 0; process && !thread && step < snapshot->processes.count; step++) {
    process = sd_find_process(snapshot, process->parent);
    thread = process ? sd_find_thread(process, tid) : NULL;
  }
  return thread;
}

// Whether the child has changed its copy of what the ancestor's thread sleeps on, as a waker does.
static bool has_woken(pid_t child, const sd_thread *sleeper) {
  uint8_t mutex = 0;
  if (sleeper->sampler->python_mutex)
    return sd_peek(child, sleeper->sampler->python_mutex, &mutex, sizeof mutex) && mutex == 0;
  // Posting a semaphore, releasing an older Python's lock and signalling a condition all add a
  // little.
  uint32_t word = 0, expected = (uint32_t)sleeper->sampler->call.args[2];
  return !sleeper->wait.on_stack && sd_peek(child, sleeper->wait.address, &word, sizeof word) &&
         word != expected && word - expected <= WAKES_MAX;
}

void sd_find_woken_lost(const sd_snapshot *snapshot, sd_hang_process *process) {
  SD_EACH(lost, &process->lost) {
    const sd_thread *thread = lost->tid ? thread_of_ancestor(snapshot, process, lost->tid) : NULL;
    // One that keeps running has newer futexes, whose places hold something else in the child.
    lost->was_woken = thread && thread->activity == SD_BLOCKED && thread->wakeups < 2 &&
                      sd_is_ownerless(thread->wait.kind) && !thread->wait.memory &&
                      has_woken(sd_live_tid(process), thread);
  }
}

void sd_find_lost(const sd_snapshot *snapshot, sd_hang_process *process) {
  process->sampler->lost_read = true;
  if (!process->forked) return;
  const sd_libc_layout *layout = sd_libc_layout_of(process);
  const sd_hang_process *parent = sd_find_process(snapshot, process->parent);
  if (layout->knows_lists) {
    walk_descriptors(snapshot, process, layout, layout->stack_cache);
    walk_descriptors(snapshot, process, layout, layout->stacks_used);
  } else if (parent) {
    process->sampler->lost_guessed = parent->threads.count > 1;
    for (size_t i = 1; i < parent->threads.count; i++)
      if (parent->threads.items[i].tid < process->pid)
        SD_PUSH(&process->lost)->tid = parent->threads.items[i].tid;
  }
}
