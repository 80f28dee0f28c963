// Start-up, and each process's place in the tree.
#include <dlfcn.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>

#include "disturb/preload/preload.h"

sd_disturb_memory *shared;
process_state *process;
__thread own_thread thread;
const char *library_path;
char memory_setting[96];

enum { CLAIM_PAUSES_MAX = 10000, CLAIM_PAUSE_NS = 50000, MAIN = 1 };

static uint32_t forked_from; // survives fork, unlike `process`
extern hidden_symbol __start_hidden_symbols[], __stop_hidden_symbols[];

void *look_up(hidden_symbol *symbol) {
  int saved = errno;
  void *address = dlsym(RTLD_NEXT, symbol->name);
  if (strncmp(symbol->name, "pthread_cond_", strlen("pthread_cond_")) == 0 &&
      address == dlvsym(RTLD_NEXT, symbol->name, DISTURB_OLD_CONDITIONS))
    address = dlvsym(RTLD_NEXT, symbol->name, DISTURB_NEW_CONDITIONS);
  errno = saved;
  return symbol->address = address;
}

int64_t now_ns(void) {
  struct timespec now = {0};
  SHIM_SYSCALL(SYS_clock_gettime, CLOCK_MONOTONIC, &now);
  return now.tv_sec * 1000000000 + now.tv_nsec;
}

uint32_t find_process(pid_t pid) {
  uint64_t entry = shared->by_pid[(uint32_t)pid % SD_DISTURB_PID_SLOTS];
  return entry >> 32 == (uint64_t)pid ? (uint32_t)entry % SD_DISTURB_PROCESSES : 0;
}

static void name_child(sd_shared_process *child, sd_shared_process *parent) {
  char digits[12] = "", *first = &digits[sizeof digits - 1];
  for (uint32_t ordinal = ++parent->children; ordinal; ordinal /= 10)
    *--first = (char)('0' + ordinal % 10);
  *--first = '.';
  if (*parent->place && strlen(parent->place) + strlen(first) < sizeof child->place)
    stpcpy(stpcpy(child->place, parent->place), first);
  memcpy(child->command, parent->command, sizeof child->command);
}

// The parent and the child both come here, and the first does the work. So children are numbered in
// the order in which they were made, whichever of them runs first.
static uint32_t claim(pid_t pid, uint32_t parent) {
  _Atomic uint64_t *slot = &shared->by_pid[(uint32_t)pid % SD_DISTURB_PID_SLOTS];
  uint64_t pending = (uint64_t)pid << 32, old = *slot;
  if (old >> 32 == (uint64_t)pid || !atomic_compare_exchange_strong(slot, &old, pending)) {
    for (int pauses = 0; *slot == pending && pauses < CLAIM_PAUSES_MAX; pauses++)
      SHIM_SYSCALL(SYS_nanosleep, &(struct timespec){.tv_nsec = CLAIM_PAUSE_NS});
    return find_process(pid);
  }
  uint32_t number = ++shared->process_count;
  if (number >= SD_DISTURB_PROCESSES) {
    *slot = 0;
    return 0;
  }
  sd_shared_process *entry = &shared->processes[number];
  entry->pid = pid;
  if (number != MAIN) entry->parent = parent ? parent : MAIN;
  if (entry->parent) name_child(entry, &shared->processes[entry->parent]);
  else strcpy(entry->place, "main");
  sd_shared_thread *first = new_thread_slot(sd_mix_text(0, entry->place), pid);
  if (first) entry->thread = (uint32_t)(first - shared->schedule.threads) + 1;
  *slot = pending | number;
  return number;
}

void adopt(pid_t child) {
  if (shared && child > 0 && process->number) claim(child, process->number);
}

static bool place_matches(const char *pattern, const char *place) {
  for (; *pattern; pattern++) {
    if (*pattern == '*' && *place) place += strcspn(place, ".");
    else if (*pattern != *place++) return false;
  }
  return !*place;
}

static void join(uint32_t parent) {
  pid_t pid = (pid_t)SHIM_SYSCALL(SYS_getpid);
  forked_from = process->number = claim(pid, parent);
  const char *place = shared->processes[process->number].place;
  for (uint32_t i = 0; i < shared->step_count && i < SD_PLAN_STEPS_MAX; i++)
    if (place_matches(shared->steps[i].planned.point.process, place)) process->steps |= BIT(i);
  process->pid = pid;
}

// A thread that pthread_create did not make, or the only one of a new process.
static void join_thread(void) {
  const sd_shared_process *own = &shared->processes[process->number];
  bool is_first = SHIM_SYSCALL(SYS_gettid) == process->pid && own->thread;
  thread = (own_thread){.pid = process->pid};
  if (is_first) thread.slot = &shared->schedule.threads[(own->thread - 1) % SD_DISTURB_THREADS];
}

bool is_active(void) {
  if (!shared || thread.inside) return false;
  if (!process->pid) join(forked_from);
  if (thread.may_be_vfork_child && thread.pid == process->pid) {
    if (SHIM_SYSCALL(SYS_getpid) != process->pid) return false;
    thread.may_be_vfork_child = false;
  }
  if (thread.pid != process->pid) join_thread();
  return process->number != 0;
}

static void *map(size_t size, int flags, long fd) {
  long address = SHIM_SYSCALL(SYS_mmap, 0, size, PROT_READ | PROT_WRITE, flags, fd, 0);
  return address < 0 ? NULL : (void *)address;
}

static sd_disturb_memory *map_shared(void) {
  const char *path = getenv(SD_DISTURB_VARIABLE);
  if (!path || sizeof SD_DISTURB_VARIABLE + strlen(path) >= sizeof memory_setting) return NULL;
  stpcpy(stpcpy(memory_setting, SD_DISTURB_VARIABLE "="), path);
  long fd = SHIM_SYSCALL(SYS_openat, AT_FDCWD, path, O_RDWR | O_CLOEXEC | O_NOCTTY | O_NONBLOCK);
  if (fd < 0) return NULL;
  // shakedown may be long gone, and its pid someone else's.
  bool is_ours = SHIM_SYSCALL(SYS_fcntl, fd, F_GET_SEALS) > 0 &&
                 SHIM_SYSCALL(SYS_lseek, fd, 0, SEEK_END) == sizeof *shared;
  sd_disturb_memory *memory = is_ours ? map(sizeof *shared, MAP_SHARED, fd) : NULL;
  SHIM_SYSCALL(SYS_close, fd);
  return memory && memory->magic == SD_DISTURB_MAGIC ? memory : NULL;
}

static void note_command(char **argv) {
  char *at = shared->processes[process->number].command;
  const char *end = at + sizeof shared->processes->command - 1;
  memset(at, 0, sizeof shared->processes->command);
  for (; *argv && at + strlen(*argv) < end; argv++) at = stpcpy(at, *argv) + 1;
}

static void attach(char **argv) {
  for (hidden_symbol *symbol = __start_hidden_symbols; symbol < __stop_hidden_symbols; symbol++)
    look_up(symbol);
  Dl_info self;
  sd_disturb_memory *memory = map_shared();
  process = memory ? map(sizeof *process, MAP_PRIVATE | MAP_ANONYMOUS, -1) : NULL;
  if (!process || !dladdr(&forked_from, &self) ||
      SHIM_SYSCALL(SYS_madvise, process, sizeof *process, MADV_WIPEONFORK) != 0)
    return;
  library_path = self.dli_fname;
  python_attach();
  shared = memory;
  join(find_process((pid_t)SHIM_SYSCALL(SYS_getppid)));
  if (process->number) note_command(argv);
  TAKE_TURN(TURN_WOKEN);
  (void)AT_POINT(0, -1, "start");
}

__attribute__((constructor)) static void start(int argc, char **argv) {
  int saved = errno;
  attach(argv);
  // A lookup that failed has left its message for the program's first dlerror.
  while (dlerror()) continue;
  errno = saved;
}
