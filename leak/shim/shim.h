// shim.h: what the parts of the preloaded library share.
//
// The shim lives in other people's programs. It keeps no descriptor and starts no thread, leaves
// errno alone, takes its one lock with signals blocked, and counts nothing rather than fail a call.
#pragma once

#include <stddef.h>
#include <sys/types.h>

#include "leak/shim/layout.h"
#include "process/arch/x86_64/shim.h"

#define SHIM_EXPORT __attribute__((visibility("default")))
#define SHIM_LIKELY(condition) __builtin_expect(!!(condition), 1)
// Multiplying by either spreads a key over the top bits.
#define SHIM_GOLDEN UINT64_C(0x9e3779b97f4a7c15)
#define SHIM_SPREAD UINT64_C(0xbf58476d1ce4e5b9)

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
  uint32_t serial; // tells it from others that have had its key
  uintptr_t owner; // which takes it along when it ends, or 0
} shim_object;

typedef struct shim_range {
  uintptr_t start, end;
  shim_holding holding;
  bool reserved;
} shim_range;

enum { SHIM_OBJECTS = 1 << 18, SHIM_RANGES = 1 << 18 };

// Where threads say that they are inside the shim: one for each lane.
typedef struct shim_guard {
  _Alignas(SD_CACHE_LINE) uint32_t inside;
  _Atomic(const void *) user; // the state of the thread that may count in this lane, or NULL
} shim_guard;

// The kernel zeroes this in a forked child, however it was forked, so the child starts afresh.
typedef struct shim_process_state {
  _Atomic uint32_t generation; // 0 until it has a slot
  pid_t pid;
  uint32_t first_epoch;
  sd_owner *owner;
  sd_slot *slot;
  shim_guard guards[SD_LANES];
  atomic_flag claiming, lock;
  atomic_flag lane_taken[SD_LANES];
  size_t object_count, range_count;
  uint32_t last_serial;
  // These are unmapped when the shim steps aside.
  _Alignas(SD_PAGE_SIZE) shim_object objects[SHIM_OBJECTS];
  shim_range ranges[SHIM_RANGES];
} shim_process_state;

typedef struct shim_thread_state {
  uint32_t ticket;      // the generation plus one, once `lane` is this process's
  uint32_t lane_number; // 0 is the shared one
  sd_lane *lane;
  shim_guard *own_guard;                 // NULL on the shared lane
  struct shim_cached_stack *stack_cache; // NULL on the shared lane
  size_t bytes_taken;
  uint32_t shared_uses;
  bool exiting;
  bool in_pymalloc;                // which maps arenas for objects that are counted one by one
  uint32_t import_callers;         // of the import statement that it is running, or 0
  uint64_t last_importer;          // the instruction that last called importlib
  uintptr_t stack_low, stack_high; // 0 when not known
  void *environment;               // for the program that it starts
  size_t environment_size;
} shim_thread_state;

// Threads share these without a lock, and a forked child inherits them.
enum { SHIM_RULE_CACHE_BITS = 16, SHIM_RECORD_CACHE_BITS = 18 };
typedef struct shim_cache_memory {
  struct {
    _Atomic uint64_t check, bits;
  } rules[1 << SHIM_RULE_CACHE_BITS];
  _Atomic uint64_t records[1 << SHIM_RECORD_CACHE_BITS];
} shim_cache_memory;

#pragma GCC visibility push(hidden)

extern sd_shared *shim_shared; // NULL outside a census
extern shim_process_state *shim_process;
extern shim_cache_memory *shim_caches;
extern __thread shim_thread_state shim_thread __attribute__((tls_model("initial-exec")));
extern _Atomic bool shim_counts;        // false once it has stepped aside
extern _Atomic bool shim_counts_memory; // false with another allocator too
extern const char *shim_path;
extern char shim_census_entry[]; // "SHAKEDOWN_CENSUS=..."

#define SHIM_READ(atomic) atomic_load_explicit(&(atomic), memory_order_relaxed)

static inline void shim_change_own_guard(shim_guard *guard, int change) {
  atomic_signal_fence(memory_order_seq_cst);
  __atomic_store_n(&guard->inside, guard->inside + (uint32_t)change, __ATOMIC_RELAXED);
  atomic_signal_fence(memory_order_seq_cst);
}

// For a thread with a lane of its own; else NULL. Leave with shim_change_own_guard(guard, -1).
static inline shim_guard *shim_enter_own_lane(void) {
  shim_guard *guard = shim_thread.own_guard;
  if (!SHIM_LIKELY(guard)) return NULL;
  shim_change_own_guard(guard, 1);
  if (SHIM_LIKELY(SHIM_READ(guard->user) == &shim_thread)) return guard;
  shim_change_own_guard(guard, -1);
  return NULL;
}

shim_guard *shim_enter_shared_lane(void);

static inline shim_guard *shim_enter(void) {
  shim_guard *guard = shim_enter_own_lane();
  return SHIM_LIKELY(guard) ? guard : shim_enter_shared_lane();
}

static inline void shim_leave(shim_guard *const *guard) {
  if (!*guard) return;
  if (SHIM_LIKELY(*guard != shim_process->guards)) shim_change_own_guard(*guard, -1);
  else __atomic_fetch_sub(&(*guard)->inside, 1, __ATOMIC_SEQ_CST);
}

// Declares `name`, which says whether to count. If so, the shim's memory stays mapped until the end
// of the scope, which must neither block for long nor be left by a jump.
#define SHIM_ENTER(name) shim_guard *const name __attribute__((cleanup(shim_leave))) = shim_enter()

// attach.c
// Zeroed private memory that is not counted, or NULL.
void *shim_pages(size_t size);
// Guards `objects` and `ranges`. Returns the signal mask to restore.
shim_signals shim_lock(void);
void shim_unlock(shim_signals mask);
// Calls shim_thread_ended when this thread ends.
void shim_watch_thread_end(void);
// Tells the census of SD_OWNER_ flags, which forked children inherit.
void shim_set_flags(uint32_t flags);
// Waits for every thread that is inside the shim to leave it. False if one has not after a second.
bool shim_wait_for_threads(void);
// Stops counting for good, and gives back the shim's memory. False if it had none.
bool shim_step_aside(uint32_t reason);

// limits.c
extern _Atomic bool shim_is_limited; // in addresses or data
// Whether the limits leave room for the shim's memory, so many times over.
bool shim_has_room(size_t times);
// For a call that asked for `size` bytes and failed: steps aside if that may help, and says so.
bool shim_makes_room(size_t size);
// Steps aside while there is still room for what cannot be tried again, such as dlopen.
void shim_check_room(void);
// Says whether this thread has taken so much since the room was last checked that it is due again.
static inline bool shim_room_is_due(size_t size) {
  return (shim_thread.bytes_taken += size) >= (size_t)4 << 20;
}
static inline void shim_took_room(size_t size) {
  if (!shim_room_is_due(size)) return;
  shim_thread.bytes_taken = 0;
  if (SHIM_READ(shim_is_limited)) shim_check_room();
}
// For the system calls of these names, before and after them.
void shim_locking_all(void);
void shim_limit_set(int resource);

// The rest are for inside SHIM_ENTER, unless they take a caller and return no site.

// records.c: the position of this content, stored if it is new; 0 if the table is full.
uint32_t shim_intern(const uint32_t *words, uint32_t size);
// The same for a text, in a buffer with room for its NUL and the rest of that word.
uint32_t shim_intern_text(uint32_t *words, size_t size);
// The number of a site. With the table nearly full, fewer native frames count.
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
// The file that stands for a POSIX object: its name follows `prefix`.
void shim_made_shared_file(const char *prefix, const char *name, shim_caller caller);
// devices.c
extern const char *shim_cuda_path; // NULL without --cuda
void shim_attach_devices(void);
// threads.c
void shim_learn_main_stack(void);
void shim_thread_ended(void *unused);
// processes.c: for a program that has just started.
void shim_note_own_origin(void);
// environment.c: `given`, or a copy that also loads the shim. A copy lasts until the next one that
// this thread makes, or until it is freed.
char *const *shim_carry(char *const *given);
void shim_free_environment(void);

#pragma GCC visibility pop
