// Start-up, and the claim that each process makes on a slot.
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "leak/shim/shim.h"

sd_shared *shim_shared;
shim_process_state *shim_process;
__thread shim_thread_state shim_thread;
bool shim_counts, shim_counts_memory;
const char *shim_path;
char shim_census_entry[96];

static const char *census_path;
static uint32_t owner_flags;
static uint32_t last_generation;
static sd_slot *last_slot; // in a forked child, the parent's
static pthread_key_t thread_end_key;

extern shim_symbol __start_shim_symbols[], __stop_shim_symbols[];

void *shim_resolve(shim_symbol *symbol) {
  int saved = errno;
  symbol->address = dlsym(RTLD_NEXT, symbol->name);
  errno = saved;
  return symbol->address;
}

static void *map(size_t size, int flags, long fd, int64_t offset) {
  long address =
      SHIM_SYSCALL(SYS_mmap, 0, size, PROT_READ | PROT_WRITE, flags | MAP_NORESERVE, fd, offset);
  if (address < 0) return NULL;
  SHIM_SYSCALL(SYS_madvise, address, size, MADV_DONTDUMP);
  SHIM_SYSCALL(SYS_madvise, address, size, MADV_NOHUGEPAGE);
  return (void *)address;
}

void *shim_pages(size_t size) { return map(size, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0); }

uint64_t shim_lock(void) {
  uint64_t all = UINT64_MAX, before = 0;
  SHIM_SYSCALL(SYS_rt_sigprocmask, SIG_SETMASK, &all, &before, sizeof all);
  while (atomic_flag_test_and_set(&shim_process->lock))
    SHIM_SYSCALL(SYS_nanosleep, &(struct timespec){.tv_nsec = 1000});
  return before;
}

void shim_unlock(uint64_t signal_mask) {
  atomic_flag_clear(&shim_process->lock);
  SHIM_SYSCALL(SYS_rt_sigprocmask, SIG_SETMASK, &signal_mask, NULL, sizeof signal_mask);
}

void shim_watch_thread_end(void) { pthread_setspecific(thread_end_key, &shim_thread); }

static long open_census(void) {
  return SHIM_SYSCALL(SYS_openat, AT_FDCWD, census_path, O_RDWR | O_CLOEXEC);
}

// The lowest free one, so that the memory of dead processes is the first to be given back.
static uint32_t lock_free_slot(long fd) {
  for (uint32_t number = 0; number < SD_SLOTS; number++) {
    struct flock byte = {.l_type = F_WRLCK, .l_whence = SEEK_SET, .l_start = number, .l_len = 1};
    long result = SHIM_SYSCALL(SYS_fcntl, fd, F_OFD_SETLK, &byte);
    if (result == 0) return number;
    if (result != -EAGAIN && result != -EACCES) break;
  }
  return SD_SLOTS;
}

static void take_slot(long fd, uint32_t number) {
  sd_owner *owner = &shim_shared->owners[number];
  owner->pid = 0;
  owner->claims++;
  if (SHIM_SYSCALL(SYS_fallocate, fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE,
                   sd_slot_offset(number), sizeof(sd_slot)) != 0)
    return;
  last_slot = map(sizeof(sd_slot), MAP_SHARED, fd, sd_slot_offset(number));
  if (!last_slot) return;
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
  // Fresh pages take the place of the parent's slot: that lets go of its lock, and is safe even if
  // a signal handler forked while this thread was writing there.
  if (last_slot)
    SHIM_SYSCALL(SYS_mmap, last_slot, sizeof(sd_slot), PROT_READ | PROT_WRITE,
                 MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_FIXED, -1, 0);
  last_slot = NULL;
  long fd = open_census();
  if (fd < 0) return;
  uint32_t number = lock_free_slot(fd);
  if (number < SD_SLOTS) take_slot(fd, number);
  SHIM_SYSCALL(SYS_close, fd);
}

bool shim_join(void) {
  if (!shim_process->generation) claim_slot();
  uint32_t generation = shim_process->generation;
  if (!generation) return false;
  shim_thread.lane_number = 0;
  shim_thread.proofs = NULL;
  shim_thread.shared_uses = 0;
  shim_thread.lane = &shim_process->slot->lanes[0];
  shim_thread.ticket = generation + 1;
  return true;
}

static bool map_shared(void) {
  const char *path = getenv(SD_CENSUS_VARIABLE);
  if (!path) return false;
  int size = snprintf(shim_census_entry, sizeof shim_census_entry, SD_CENSUS_VARIABLE "=%s", path);
  if (size < 0 || (size_t)size >= sizeof shim_census_entry) return false;
  census_path = shim_census_entry + sizeof SD_CENSUS_VARIABLE;
  long fd = open_census();
  if (fd < 0) return false;
  // The census may be long gone, and its pid someone else's.
  bool is_census = SHIM_SYSCALL(SYS_fcntl, fd, F_GET_SEALS) > 0 &&
                   SHIM_SYSCALL(SYS_lseek, fd, 0, SEEK_END) == sd_slot_offset(SD_SLOTS);
  sd_shared *shared = is_census ? map(sizeof(sd_shared), MAP_SHARED, fd, 0) : NULL;
  SHIM_SYSCALL(SYS_close, fd);
  shim_process = shared ? shim_pages(sizeof *shim_process) : NULL;
  if (!shim_process || shared->format != SD_SHARED_FORMAT ||
      SHIM_SYSCALL(SYS_madvise, shim_process, sizeof *shim_process, MADV_WIPEONFORK) != 0)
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
  if (!dladdr(&owner_flags, &self) || pthread_key_create(&thread_end_key, shim_thread_ended) != 0)
    return;
  shim_path = self.dli_fname;
  if (!map_shared()) return;
  if (is_checked_by_another_tool()) owner_flags = SD_OWNER_SANITIZED;
  else if (!shim_allocator_is_glibc()) owner_flags = SD_OWNER_OTHER_ALLOCATOR;
  shim_learn_main_stack();
  pthread_atfork(NULL, NULL, claim_slot);
  claim_slot();
  shim_note_own_origin();
  shim_counts = owner_flags != SD_OWNER_SANITIZED;
  shim_counts_memory = owner_flags == 0;
}

__attribute__((constructor)) static void start(void) {
  int saved = errno;
  attach();
  // A lookup that failed has left its message where the program's first dlerror would find it.
  while (dlerror()) continue;
  errno = saved;
}
