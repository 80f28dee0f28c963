// shim.h: what the parts of the preloaded library share.
//
// The shim lives in other people's programs. It keeps no descriptor and starts no thread, leaves
// errno alone, takes its one lock with signals blocked, and counts nothing rather than fail a call.
#pragma once

#include <stddef.h>
#include <sys/syscall.h>
#include <sys/types.h>

#include "leak/shim/layout.h"
#include "process/arch/x86_64/shim.h"

#define SHIM_EXPORT __attribute__((visibility("default")))
#define SHIM_LIKELY(condition) __builtin_expect(!!(condition), 1)

// The definition that ours hides. All are looked up at start-up, since dlsym is not safe in a
// signal handler or after vfork; a call that comes sooner looks up its own.
typedef struct shim_symbol {
  const char *name;
  void *address;
} shim_symbol;
void *shim_resolve(shim_symbol *symbol);
#define SHIM_NEXT(function)                                                                        \
  ({                                                                                               \
    static shim_symbol symbol __attribute__((section("shim_symbols"), used)) = {#function};        \
    (__typeof__(&function))(SHIM_LIKELY(symbol.address) ? symbol.address : shim_resolve(&symbol)); \
  })

// What the shim remembers of something that it counted.
typedef struct shim_holding {
  uint32_t site, epoch;
} shim_holding;

typedef struct shim_object {
  uintptr_t key;
  shim_holding holding;
  uint64_t bytes;
  uint32_t references;
} shim_object;

typedef struct shim_range {
  uintptr_t start, end;
  shim_holding holding;
  bool reserved;
} shim_range;

enum { SHIM_OBJECTS = 1 << 18, SHIM_RANGES = 1 << 18 };

// The kernel zeroes this in a forked child, however it was forked, so the child starts afresh.
typedef struct shim_process_state {
  _Atomic uint32_t generation; // 0 until it has a slot
  atomic_flag claiming, lock;
  pid_t pid;
  uint32_t first_epoch;
  sd_owner *owner;
  sd_slot *slot;
  atomic_flag lane_taken[SD_LANES];
  size_t object_count, range_count;
  shim_object objects[SHIM_OBJECTS];
  shim_range ranges[SHIM_RANGES];
} shim_process_state;

typedef struct shim_thread_state {
  uint32_t ticket;      // the generation plus one, once `lane` is this process's
  uint32_t lane_number; // 0 is the shared one
  sd_lane *lane;
  struct shim_proof *proofs; // NULL on the shared lane
  uint32_t shared_uses;
  bool exiting;
  uintptr_t stack_low, stack_high; // 0 when not known
} shim_thread_state;

#pragma GCC visibility push(hidden)

extern sd_shared *shim_shared; // NULL outside a census
extern shim_process_state *shim_process;
extern __thread shim_thread_state shim_thread __attribute__((tls_model("initial-exec")));
extern bool shim_counts;        // false in a sanitizer build
extern bool shim_counts_memory; // false with another allocator too
extern const char *shim_path;
extern char shim_census_entry[]; // "SHAKEDOWN_CENSUS=..."

// Whether to count. If so, this thread has a lane in this process's slot.
bool shim_join(void);
static inline bool shim_ready(void) {
  if (!shim_counts) return false;
  uint32_t generation = atomic_load_explicit(&shim_process->generation, memory_order_relaxed);
  return SHIM_LIKELY(shim_thread.ticket == generation + 1) || shim_join();
}

// Zeroed private memory that is not counted, or NULL.
void *shim_pages(size_t size);
// Guards `objects` and `ranges`. Returns the signal mask to restore.
uint64_t shim_lock(void);
void shim_unlock(uint64_t signal_mask);
// Calls shim_thread_ended when this thread ends.
void shim_watch_thread_end(void);

// The rest are for after shim_ready() has said yes.

// records.c: the position of this content, stored if it is new; 0 if the table is full.
uint32_t shim_intern(const uint32_t *words, uint32_t size);
// The number of a site: a resource, then frames. With the table nearly full, fewer frames count.
uint32_t shim_intern_site(const uint32_t *words, uint32_t size);

// sites.c: the number of the calling stack. `first`, unless 0, is put on top as a frame.
uint32_t shim_site_with(sd_resource resource, uintptr_t first, shim_caller caller);
static inline uint32_t shim_site(sd_resource resource, shim_caller caller) {
  return shim_site_with(resource, 0, caller);
}

// heap.c
bool shim_allocator_is_glibc(void);
// mappings.c: follow the system calls of these names.
void shim_mapped(void *start, size_t size, int protection, shim_caller caller);
void shim_unmapping(void *start, size_t size);
void *shim_remap(void *start, size_t size, size_t new_size, int flags, void *to,
                 shim_caller caller);
// descriptors.c: returns `fd`, which may be a failure.
int shim_made_fd(int fd, shim_caller caller);
// files.c: `path` is relative to the folder `at`, which may be AT_FDCWD.
void shim_made_file(int at, const char *path, shim_caller caller);
// The file in /dev/shm that stands for a POSIX object of this name.
void shim_made_shared_file(const char *prefix, const char *name, shim_caller caller);
// threads.c
void shim_learn_main_stack(void);
void shim_thread_ended(void *unused);
// processes.c: for a program that has just started.
void shim_note_own_origin(void);

#pragma GCC visibility pop
