// Mappings that the program makes itself, as ranges, so that a partial unmap takes off its part.
// They are kept from the highest address down, the order in which the kernel hands them out.
#include <errno.h>
#include <stdarg.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/shm.h>
#include <unistd.h>

#include "leak/shim/python.h"
#include "leak/shim/tally.h"

static uintptr_t page_end(const void *start, size_t size) {
  return ((uintptr_t)start + size + SD_PAGE_SIZE - 1) & -(uintptr_t)SD_PAGE_SIZE;
}

// The position of the first range that starts below `address`.
static size_t first_below(uintptr_t address) {
  size_t low = 0, high = shim_process->range_count;
  while (low < high) {
    size_t middle = (low + high) / 2;
    if (shim_process->ranges[middle].start < address) high = middle;
    else low = middle + 1;
  }
  return low;
}

static const shim_range *range_at(const void *address) {
  size_t at = first_below((uintptr_t)address + 1);
  bool found = at < shim_process->range_count && shim_process->ranges[at].end > (uintptr_t)address;
  return found ? &shim_process->ranges[at] : NULL;
}

static void insert(shim_range range) {
  if (range.start >= range.end) return;
  if (shim_process->range_count == SHIM_RANGES) {
    shim_process->owner->flags |= SD_OWNER_OVERFLOWED;
    return;
  }
  size_t at = first_below(range.start);
  shim_range *place = &shim_process->ranges[at];
  memmove(place + 1, place, (shim_process->range_count++ - at) * sizeof *place);
  *place = range;
  shim_tally(range.holding, (int64_t)(range.end - range.start), 0);
}

static void cut(uintptr_t start, uintptr_t end) {
  while (start < end) {
    size_t at = first_below(end);
    shim_range *place = &shim_process->ranges[at];
    if (at == shim_process->range_count || place->end <= start) return;
    shim_range old = *place;
    memmove(place, place + 1, (--shim_process->range_count - at) * sizeof *place);
    shim_tally(old.holding, -(int64_t)(old.end - old.start), 0);
    insert((shim_range){end, old.end, old.holding, old.reserved});
    insert((shim_range){old.start, start, old.holding, old.reserved});
  }
}

static void replace(uintptr_t start, uintptr_t end, bool reserved, shim_caller caller) {
  SHIM_ENTER(counting);
  if (!counting || !shim_counts_memory) return;
  shim_holding holding =
      shim_hold(reserved ? SD_RESOURCE_RESERVATION : SD_RESOURCE_MAPPING, caller);
  shim_signals signals = shim_lock();
  cut(start, end);
  insert((shim_range){start, end, holding, reserved});
  shim_unlock(signals);
}

static void forget(uintptr_t start, uintptr_t end) {
  SHIM_ENTER(counting);
  if (!counting || !shim_process->range_count) return;
  shim_signals signals = shim_lock();
  cut(start, end);
  shim_unlock(signals);
}

// A copy of the range that holds `address`, or an empty one.
static shim_range look_up(const void *address) {
  SHIM_ENTER(counting);
  if (!counting || !shim_process->range_count) return (shim_range){0};
  shim_signals signals = shim_lock();
  const shim_range *found = range_at(address);
  shim_range copy = found ? *found : (shim_range){0};
  shim_unlock(signals);
  return copy;
}

void shim_mapped(void *start, size_t size, int protection, shim_caller caller) {
  if (start == MAP_FAILED) return;
  if (!shim_thread.in_pymalloc)
    replace((uintptr_t)start, page_end(start, size), protection == PROT_NONE, caller);
  shim_took_room(size);
}

// Before the call: after it, another thread may already have been given these addresses.
void shim_unmapping(void *start, size_t size) {
  if (shim_python.is_readable) shim_python_before_release();
  if ((uintptr_t)start % SD_PAGE_SIZE == 0) forget((uintptr_t)start, page_end(start, size));
}

static void *remap(void *start, size_t size, size_t new_size, int flags, void *to,
                   shim_caller caller) {
  SHIM_ENTER(counting);
  if (!counting || !shim_counts_memory) return SHIM_NEXT(mremap)(start, size, new_size, flags, to);
  shim_holding holding = shim_hold(SD_RESOURCE_MAPPING, caller);
  shim_signals signals = shim_lock();
  long moved = SHIM_SYSCALL(SYS_mremap, start, size, new_size, flags, to);
  if (moved >= 0) {
    const shim_range *old = range_at(start);
    if (old) holding.epoch = old->holding.epoch;
    if (!(flags & MREMAP_DONTUNMAP)) cut((uintptr_t)start, page_end(start, size));
    shim_range range = {(uintptr_t)moved, page_end((void *)moved, new_size), holding};
    cut(range.start, range.end);
    insert(range);
  }
  shim_unlock(signals);
  if (moved < 0) errno = (int)-moved;
  return moved < 0 ? MAP_FAILED : (void *)moved;
}

void *shim_remap(void *start, size_t size, size_t new_size, int flags, void *to,
                 shim_caller caller) {
  void *moved;
  do moved = remap(start, size, new_size, flags, to, caller);
  while (moved == MAP_FAILED && errno == ENOMEM && flags & MREMAP_MAYMOVE &&
         shim_makes_room(new_size));
  return moved;
}

// Another allocator maps its first pages while dlsym is allocating, so these look nothing up.
static void *map(void *hint, size_t size, int protection, int flags, int fd, off_t offset) {
  long start = SHIM_SYSCALL(SYS_mmap, hint, size, protection, flags, fd, offset);
  if (start < 0) errno = (int)-start;
  return start < 0 ? MAP_FAILED : (void *)start;
}

#define MAPS(name)                                                                                 \
  SHIM_EXPORT void *name(void *hint, size_t size, int protection, int flags, int fd,               \
                         off_t offset) {                                                           \
    void *start;                                                                                   \
    do start = (shim_path ? SHIM_NEXT(name) : map)(hint, size, protection, flags, fd, offset);     \
    while (start == MAP_FAILED && errno == ENOMEM && shim_makes_room(size));                       \
    shim_mapped(start, size, protection, SHIM_CALLER);                                             \
    return start;                                                                                  \
  }
MAPS(mmap)
MAPS(mmap64)

SHIM_EXPORT int munmap(void *start, size_t size) {
  shim_unmapping(start, size);
  return SHIM_NEXT(munmap)(start, size);
}

SHIM_EXPORT void *mremap(void *start, size_t size, size_t new_size, int flags, ...) {
  va_list rest;
  va_start(rest, flags);
  void *to = flags & (MREMAP_FIXED | MREMAP_DONTUNMAP) ? va_arg(rest, void *) : NULL;
  va_end(rest);
  return shim_remap(start, size, new_size, flags, to, SHIM_CALLER);
}

// An arena that reserves its addresses at once grows by opening them up.
SHIM_EXPORT int mprotect(void *start, size_t size, int protection) {
  int result = SHIM_NEXT(mprotect)(start, size, protection);
  if (result != 0) return result;
  shim_range range = look_up(start);
  uintptr_t end = page_end(start, size);
  if (range.end && range.reserved && protection != PROT_NONE)
    replace((uintptr_t)start, end < range.end ? end : range.end, false, SHIM_CALLER);
  else if (range.end && !range.reserved && protection == PROT_NONE)
    replace((uintptr_t)start, end < range.end ? end : range.end, true, SHIM_CALLER);
  return result;
}

SHIM_EXPORT void *sbrk(intptr_t change) {
  void *old_end;
  do old_end = SHIM_NEXT(sbrk)(change);
  while (old_end == (void *)-1 && shim_makes_room((size_t)change));
  if (old_end == (void *)-1 || change == 0) return old_end;
  uintptr_t new_end = (uintptr_t)old_end + (uintptr_t)change;
  if (change > 0) replace((uintptr_t)old_end, new_end, false, SHIM_CALLER);
  else forget(new_end, (uintptr_t)old_end);
  return old_end;
}

SHIM_EXPORT void *shmat(int id, const void *hint, int flags) {
  void *start;
  do start = SHIM_NEXT(shmat)(id, hint, flags);
  while (start == MAP_FAILED && errno == ENOMEM && shim_makes_room(0));
  struct shmid_ds segment = {.shm_segsz = 0};
  if (SHIM_SYSCALL(SYS_shmctl, id, IPC_STAT, &segment) == 0)
    shim_mapped(start, segment.shm_segsz, PROT_READ, SHIM_CALLER);
  return start;
}

SHIM_EXPORT int shmdt(const void *start) {
  shim_range range = look_up(start);
  if (range.end && range.start == (uintptr_t)start) forget(range.start, range.end);
  return SHIM_NEXT(shmdt)(start);
}
