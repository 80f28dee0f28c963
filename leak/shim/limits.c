// The shim's memory is mostly untouched, but counts in full against a program's limits on
// addresses, data and locked memory. Where it would be in the way, the shim steps aside.
#include <sys/mman.h>
#include <sys/resource.h>

#include "leak/shim/shim.h"

_Atomic bool shim_is_limited;

enum { PRIVATE_SIZE = sizeof(shim_process_state) + sizeof(shim_cache_memory) };
enum { WHOLE_SIZE = PRIVATE_SIZE + sizeof(sd_shared) + sizeof(sd_slot) };

static rlim_t limit_on(int resource) {
  struct rlimit limit = {.rlim_cur = RLIM_INFINITY};
  SHIM_SYSCALL(SYS_prlimit64, 0, resource, NULL, &limit);
  return limit.rlim_cur;
}

static bool can_map(size_t size, int protection) {
  long start = SHIM_SYSCALL(SYS_mmap, 0, size, protection,
                            MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (start >= 0) SHIM_SYSCALL(SYS_munmap, start, size);
  return start >= 0;
}

bool shim_has_room(size_t times) {
  bool limits_addresses = limit_on(RLIMIT_AS) != RLIM_INFINITY;
  bool limits_data = limit_on(RLIMIT_DATA) != RLIM_INFINITY;
  shim_is_limited = limits_addresses || limits_data;
  return (!limits_addresses || can_map(times * WHOLE_SIZE, PROT_NONE)) &&
         (!limits_data || can_map(times * PRIVATE_SIZE, PROT_READ | PROT_WRITE));
}

void shim_check_room(void) {
  if (shim_counts && !shim_has_room(1)) shim_step_aside(SD_OWNER_NO_ROOM);
}

// Another process may have set the limit, so it is read afresh.
bool shim_makes_room(size_t size) {
  rlim_t addresses = limit_on(RLIMIT_AS), data = limit_on(RLIMIT_DATA);
  bool may_be_ours = (addresses != RLIM_INFINITY || data != RLIM_INFINITY) && size < addresses;
  return may_be_ours && shim_step_aside(SD_OWNER_NO_ROOM);
}

void shim_limit_set(int resource) {
  if (resource == RLIMIT_AS || resource == RLIMIT_DATA) shim_check_room();
}

#define SETS_LIMIT(name, parameters, ...)                                                          \
  SHIM_EXPORT int name parameters {                                                                \
    int result = SHIM_NEXT(name)(__VA_ARGS__);                                                     \
    if (result == 0) shim_limit_set((int)resource);                                                \
    return result;                                                                                 \
  }
SETS_LIMIT(setrlimit, (__rlimit_resource_t resource, const struct rlimit *limit), resource, limit)
SETS_LIMIT(setrlimit64, (__rlimit_resource_t resource, const struct rlimit64 *limit), resource,
           limit)
SETS_LIMIT(prlimit,
           (pid_t pid, __rlimit_resource_t resource, const struct rlimit *limit,
            struct rlimit *old),
           pid, resource, limit, old)
SETS_LIMIT(prlimit64,
           (pid_t pid, __rlimit_resource_t resource, const struct rlimit64 *limit,
            struct rlimit64 *old),
           pid, resource, limit, old)

// Under a limit the call would fail, and without one it would make all our memory resident.
void shim_locking_all(void) { shim_step_aside(SD_OWNER_LOCKS_MEMORY); }

SHIM_EXPORT int mlockall(int flags) {
  shim_locking_all();
  return SHIM_NEXT(mlockall)(flags);
}
