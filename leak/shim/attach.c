// Start-up, the claim that each process makes on a slot, and stepping aside.
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/single_threaded.h>

#include "leak/shim/stack_cache.h"

sd_shared *shim_shared;
shim_process_state *shim_process;
__thread shim_thread_state shim_thread;
shim_cache_memory *shim_caches;
_Atomic bool shim_counts, shim_counts_memory;
const char *shim_path;
char shim_census_entry[96];

static const char *census_path;
static _Atomic uint32_t owner_flags;
static uint32_t last_generation;
static sd_slot *last_slot;      // in a forked child, the parent's
static _Atomic bool has_tables; // false if it has stepped aside, and maps only the heads of things
static pthread_key_t thread_end_key;

extern shim_symbol __start_shim_symbols[], __stop_shim_symbols[];

void *shim_resolve(shim_symbol *symbol) {
  int saved = errno;
  symbol->address = dlsym(RTLD_NEXT, symbol->name);
  errno = saved;
  return symbol->address;
}

// In place of what is at `at`, unless that is NULL.
static void *map(void *at, size_t size, int flags, long fd, int64_t offset) {
  flags |= MAP_NORESERVE | (at ? MAP_FIXED : 0);
  long address = SHIM_SYSCALL(SYS_mmap, at, size, PROT_READ | PROT_WRITE, flags, fd, offset);
  if (address < 0) return NULL;
  SHIM_SYSCALL(SYS_madvise, address, size, MADV_DONTDUMP);
  SHIM_SYSCALL(SYS_madvise, address, size, MADV_NOHUGEPAGE);
  return (void *)address;
}

void *shim_pages(size_t size) { return map(NULL, size, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0); }

shim_signals shim_lock(void) {
  shim_signals all = (shim_signals)-1, before = 0;
  SHIM_SYSCALL(SYS_rt_sigprocmask, SIG_SETMASK, &all, &before, sizeof all);
  while (atomic_flag_test_and_set(&shim_process->lock))
    SHIM_SYSCALL(SYS_nanosleep, &(struct timespec){.tv_nsec = 1000});
  return before;
}

void shim_unlock(shim_signals mask) {
  atomic_flag_clear(&shim_process->lock);
  SHIM_SYSCALL(SYS_rt_sigprocmask, SIG_SETMASK, &mask, NULL, sizeof mask);
}

void shim_watch_thread_end(void) { pthread_setspecific(thread_end_key, &shim_thread); }

static long open_census(void) {
  return SHIM_SYSCALL(SYS_openat, AT_FDCWD, census_path, O_RDWR | O_CLOEXEC);
}

// The lowest free one, so that the memory of dead processes is the first to be given back.
static uint32_t lock_free_slot(long fd) {
  for (uint32_t number = 0; number < shim_shared->slot_count; number++) {
    struct flock byte = {.l_type = F_WRLCK, .l_whence = SEEK_SET, .l_start = number, .l_len = 1};
    long result = SHIM_SYSCALL(SYS_fcntl, fd, F_OFD_SETLK, &byte);
    if (result == 0) return number;
    if (result != -EAGAIN && result != -EACCES) break;
  }
  return SD_SLOTS;
}

static size_t slot_size(void) { return has_tables ? sizeof(sd_slot) : SD_PAGE_SIZE; }

// It is mapped over the parent's slot, which lets go of the parent's lock.
static void take_slot(long fd, uint32_t number) {
  sd_owner *owner = &shim_shared->owners[number];
  owner->pid = 0;
  owner->claims++;
  if (SHIM_SYSCALL(SYS_fallocate, fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE,
                   sd_slot_offset(number), sizeof(sd_slot)) != 0)
    return;
  sd_slot *slot = map(last_slot, slot_size(), MAP_SHARED, fd, sd_slot_offset(number));
  if (!slot) return;
  last_slot = slot;
  uint32_t used = shim_shared->slots_used;
  while (used <= number &&
         !atomic_compare_exchange_weak(&shim_shared->slots_used, &used, number + 1))
    continue;
  shim_process->pid = (pid_t)SHIM_SYSCALL(SYS_getpid);
  shim_process->first_epoch = shim_shared->epoch;
  shim_process->owner = owner;
  shim_process->slot = last_slot;
  owner->flags = owner_flags;
  owner->shell_site = 0;
  owner->lanes_used = 1;
  owner->device_bytes = 0;
  owner->pid = shim_process->pid;
  shim_process->generation = ++last_generation;
}

// Tried once. A process that gets no slot runs on uncounted, and the census says so.
static void claim_slot(void) {
  if (atomic_flag_test_and_set(&shim_process->claiming)) return;
  long fd = open_census();
  if (fd >= 0) {
    uint32_t number = lock_free_slot(fd);
    if (number < SD_SLOTS) take_slot(fd, number);
    SHIM_SYSCALL(SYS_close, fd);
  }
  // Not unmapped, since a signal handler may have forked while this thread was writing there.
  if (last_slot && !shim_process->generation)
    map(last_slot, slot_size(), MAP_SHARED | MAP_ANONYMOUS, -1, 0);
}

// Gives this thread the shared lane of this process's slot, if there is one.
static bool join(void) {
  if (!shim_process->generation) claim_slot();
  uint32_t generation = shim_process->generation;
  if (!generation) return false;
  shim_thread.own_guard = NULL;
  shim_thread.lane_number = 0;
  shim_thread.stack_cache = NULL;
  shim_thread.shared_uses = 0;
  shim_thread.lane = &shim_process->slot->lanes[0];
  shim_thread.ticket = generation + 1;
  return true;
}

shim_guard *shim_enter_shared_lane(void) {
  if (!shim_counts || (shim_thread.ticket != shim_process->generation + 1 && !join())) return NULL;
  shim_guard *guard = &shim_process->guards[0];
  __atomic_fetch_add(&guard->inside, 1, __ATOMIC_SEQ_CST);
  if (shim_counts) return guard;
  shim_leave(&guard);
  return NULL;
}

void shim_set_flags(uint32_t flags) {
  owner_flags |= flags;
  if (shim_process->generation) shim_process->owner->flags |= flags;
}

bool shim_wait_for_threads(void) {
  enum { NAPS_MAX = 1000 };
  const struct timespec nap = {.tv_nsec = 1000000};
  // A thread enters without a fence, so its guard may take a moment to be seen.
  if (!__libc_single_threaded) SHIM_SYSCALL(SYS_nanosleep, &nap);
  int naps = 0;
  for (const shim_guard *guard = shim_process->guards; guard < shim_process->guards + SD_LANES;
       guard++)
    while (__atomic_load_n(&guard->inside, __ATOMIC_SEQ_CST)) {
      if (++naps == NAPS_MAX) return false;
      SHIM_SYSCALL(SYS_nanosleep, &nap);
    }
  return true;
}

static void keep_only(void *start, size_t head_size, size_t size) {
  if (start) SHIM_SYSCALL(SYS_munmap, (char *)start + head_size, size - head_size);
}

// The slot's first page keeps its lock, so the census can still read why.
bool shim_step_aside(uint32_t reason) {
  if (!has_tables || !shim_process) return false;
  bool is_vfork_child = shim_process->generation && shim_process->pid != SHIM_SYSCALL(SYS_getpid);
  if (is_vfork_child) return false;
  if (!atomic_exchange(&shim_counts, false)) {
    for (int naps = 0; has_tables && naps < 1000; naps++) // another thread is at it
      SHIM_SYSCALL(SYS_nanosleep, &(struct timespec){.tv_nsec = 1000000});
    return !has_tables;
  }
  shim_counts_memory = false;
  claim_slot();
  shim_set_flags(reason);
  // What it has counted so far is judged by itself, as if the program had ended.
  if (shim_process->generation) shim_process->owner->claims++;
  // Twice, since a thread that was inside may have taken a lane.
  for (int round = 0; round < 2; round++) {
    for (size_t lane = 0; lane < SD_LANES; lane++) shim_process->guards[lane].user = NULL;
    if (!shim_wait_for_threads()) return false;
  }
  keep_only(shim_shared, SD_SHARED_HEAD_SIZE, sizeof *shim_shared);
  keep_only(shim_process, offsetof(shim_process_state, objects), sizeof *shim_process);
  keep_only(last_slot, SD_PAGE_SIZE, sizeof *last_slot);
  keep_only(shim_caches, 0, sizeof *shim_caches);
  shim_free_stack_caches();
  has_tables = false;
  return true;
}

static bool map_memory(void) {
  const char *path = getenv(SD_CENSUS_VARIABLE);
  if (!path) return false;
  int size = snprintf(shim_census_entry, sizeof shim_census_entry, SD_CENSUS_VARIABLE "=%s", path);
  if (size < 0 || (size_t)size >= sizeof shim_census_entry) return false;
  census_path = shim_census_entry + sizeof SD_CENSUS_VARIABLE;
  long fd = open_census();
  if (fd < 0) return false;
  // The census may be long gone, and its pid someone else's.
  long file_size =
      SHIM_SYSCALL(SYS_fcntl, fd, F_GET_SEALS) > 0 ? SHIM_SYSCALL(SYS_lseek, fd, 0, SEEK_END) : 0;
  size_t shared_size = has_tables ? sizeof(sd_shared) : SD_SHARED_HEAD_SIZE;
  sd_shared *shared =
      file_size >= sd_slot_offset(1) ? map(NULL, shared_size, MAP_SHARED, fd, 0) : NULL;
  SHIM_SYSCALL(SYS_close, fd);
  if (!shared || shared->format != SD_SHARED_FORMAT || shared->slot_count > SD_SLOTS ||
      file_size != sd_slot_offset(shared->slot_count))
    return false;
  size_t own_size = has_tables ? sizeof *shim_process : offsetof(shim_process_state, objects);
  shim_process = shim_pages(own_size);
  shim_caches = has_tables ? shim_pages(sizeof *shim_caches) : NULL;
  if (!shim_process || (has_tables && !shim_caches) ||
      SHIM_SYSCALL(SYS_madvise, shim_process, own_size, MADV_WIPEONFORK) != 0)
    return false;
  shim_shared = shared;
  return true;
}

static bool is_checked_by_another_tool(void) {
  const char *preloaded = getenv("LD_PRELOAD");
  return dlsym(RTLD_DEFAULT, "__sanitizer_get_current_allocated_bytes") ||
         dlsym(RTLD_DEFAULT, "__lsan_do_leak_check") ||
         (preloaded && strstr(preloaded, "vgpreload_"));
}

static void attach(void) {
  for (shim_symbol *symbol = __start_shim_symbols; symbol < __stop_shim_symbols; symbol++)
    shim_resolve(symbol);
  Dl_info self;
  if (!dladdr(&census_path, &self) || pthread_key_create(&thread_end_key, shim_thread_ended) != 0)
    return;
  shim_path = self.dli_fname;
  if (is_checked_by_another_tool()) owner_flags = SD_OWNER_SANITIZED;
  else if (!shim_has_room(2)) owner_flags = SD_OWNER_NO_ROOM;
  else if (!shim_allocator_is_glibc()) owner_flags = SD_OWNER_OTHER_ALLOCATOR;
  has_tables = !(owner_flags & SD_OWNER_ASIDE);
  if (!map_memory()) {
    has_tables = false;
    return;
  }
  pthread_atfork(NULL, NULL, claim_slot);
  claim_slot();
  if (!has_tables) return;
  shim_learn_main_stack();
  shim_note_own_origin();
  shim_attach_devices();
  shim_python_attach(!(owner_flags & SD_OWNER_OTHER_ALLOCATOR));
  shim_counts = true;
  shim_counts_memory = !(owner_flags & SD_OWNER_OTHER_ALLOCATOR);
}

__attribute__((constructor)) static void start(void) {
  int saved = errno;
  attach();
  // A lookup that failed has left its message where the program's first dlerror would find it.
  while (dlerror()) continue;
  errno = saved;
}
