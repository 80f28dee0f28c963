// The allocator's entry points. C++'s operators and libc's own strdup, getline and so on end here.
// A counted block is eight bytes longer and ends with a tag, so there is no table of blocks to grow
// or to lock, and a block that goes to glibc behind our back is still a valid one.
#include <dlfcn.h>
#include <errno.h>
#include <malloc.h>
#include <stdlib.h>
#include <string.h>

#include "leak/shim/stack_cache.h"
#include "leak/shim/tally.h"

enum { TAG_SIZE = sizeof(uint64_t), SMALL = SD_PAGE_SIZE / 2 };

// dlsym may allocate while the next malloc is being looked up.
static _Alignas(SD_MALLOC_ALIGNMENT) char early_arena[4096];
static size_t early_used;
static __thread bool looking_up __attribute__((tls_model("initial-exec")));
static struct {
  void *(*malloc)(size_t);
  void *(*calloc)(size_t, size_t);
  void *(*realloc)(void *, size_t);
  void (*free)(void *);
} next;

static bool is_early(const void *block) {
  return (uintptr_t)block - (uintptr_t)early_arena < sizeof early_arena;
}

static void *early_block(size_t size) {
  if (size >= sizeof early_arena - early_used) return NULL;
  void *block = early_arena + early_used;
  early_used += (size + SD_MALLOC_ALIGNMENT) & -(size_t)SD_MALLOC_ALIGNMENT;
  return block;
}

static bool find_next(void) {
  if (looking_up) return false;
  looking_up = true;
  next.malloc = SHIM_NEXT(malloc);
  next.calloc = SHIM_NEXT(calloc);
  // Before glibc 2.34, a lookup from inside dlerror would destroy the error that it is wording.
  next.realloc = SHIM_NEXT(realloc);
  next.free = SHIM_NEXT(free);
  looking_up = false;
  return true;
}

static inline size_t usable_size(const void *block) {
  const uint64_t *size_word = (const uint64_t *)((uintptr_t)block - sizeof(uint64_t));
  return sd_chunk_usable(*size_word);
}

static inline uint64_t *tag_of(void *block) {
  return (uint64_t *)((uintptr_t)block + usable_size(block) - TAG_SIZE);
}

static bool is_in_module_of(const void *address, const void *other) {
  Dl_info one, two;
  return dladdr(address, &one) && dladdr(other, &two) && one.dli_fbase == two.dli_fbase;
}

// A program that takes malloc's address without being position-independent has a stub of that
// name, so only a call shows where malloc leads.
static volatile bool malloc_was_reached;

bool shim_allocator_is_glibc(void) {
  void *(*first_malloc)(size_t) = (void *(*)(size_t))dlsym(RTLD_DEFAULT, "malloc");
  void (*first_free)(void *) = (void (*)(void *))dlsym(RTLD_DEFAULT, "free");
  if (!find_next() || !is_in_module_of((void *)next.malloc, dlsym(RTLD_NEXT, "__libc_start_main")))
    return false;
  malloc_was_reached = false;
  void *block = first_malloc(100);
  bool ours =
      block && malloc_was_reached && SHIM_NEXT(malloc_usable_size)(block) == usable_size(block);
  first_free(block);
  return ours;
}

// A block that may be a mapping of its own gets room for the word that sd_chunk_usable leaves out.
static inline size_t padded(size_t size) {
  if (!SHIM_READ(shim_counts_memory) || size > PTRDIFF_MAX) return size;
  return size + (size < SMALL ? TAG_SIZE : 2 * TAG_SIZE);
}

static inline uint64_t make_tag(const void *block, shim_holding holding, size_t slack) {
  return holding.site | (uint64_t)holding.epoch << SD_SITE_BITS | slack << SD_TAG_SLACK_SHIFT |
         sd_tag_check((uintptr_t)block) << SD_TAG_CHECK_SHIFT;
}

// `epoch` is 0 for a new block.
static void count(void *block, size_t size, uint32_t epoch, shim_caller caller) {
  shim_took_room(size);
  size_t usable = block && SHIM_READ(shim_counts_memory) ? usable_size(block) : 0;
  if (usable < size + TAG_SIZE || !block) return;
  SHIM_ENTER(counting);
  if (!counting) return;
  size_t slack = usable - TAG_SIZE - size;
  if (slack > SD_TAG_SLACK_MAX) slack = SD_TAG_SLACK_MAX;
  shim_holding holding = {shim_heap_site(caller), epoch ? epoch : shim_epoch()};
  *tag_of(block) = make_tag(block, holding, slack);
  shim_tally(holding, (int64_t)(usable - TAG_SIZE - slack), 1);
  shim_thread.lane->tallies[holding.site].last_block = (uintptr_t)block;
}

// The same in half the instructions, for nearly every block: a small new one of a busy thread's.
// False if it is not.
__attribute__((always_inline)) static inline bool count_quickly(void *block, size_t size,
                                                                shim_caller caller) {
  if (!SHIM_LIKELY(block && usable_size(block) < SMALL && !shim_room_is_due(size))) return false;
  shim_guard *guard = shim_enter_own_lane();
  if (!SHIM_LIKELY(guard)) return false;
  shim_holding holding = {shim_heap_site(caller), shim_epoch()};
  *tag_of(block) = make_tag(block, holding, usable_size(block) - TAG_SIZE - size);
  sd_tally *tally = shim_own_tally(holding.site, holding.epoch);
  tally->young_bytes += size;
  tally->young_count++;
  tally->last_block = (uintptr_t)block;
  shim_change_own_guard(guard, -1);
  return true;
}

// A pointer that cannot be a block is left for glibc to complain of.
static inline uint64_t *valid_tag(void *block) {
  if (!block || !SHIM_READ(shim_counts_memory) || (uintptr_t)block % SD_MALLOC_ALIGNMENT)
    return NULL;
  size_t usable = usable_size(block);
  if (usable % 8 || usable - 2 * TAG_SIZE >= (size_t)1 << 40) return NULL;
  uint64_t *tag = tag_of(block);
  return *tag >> SD_TAG_CHECK_SHIFT == sd_tag_check((uintptr_t)block) ? tag : NULL;
}

static inline shim_holding holding_in(uint64_t tag) {
  return (shim_holding){sd_tag_site(tag), (tag >> SD_SITE_BITS) % (1 << SD_EPOCH_BITS)};
}

static inline size_t size_in(uint64_t tag, size_t usable) {
  return usable - TAG_SIZE - ((tag >> SD_TAG_SLACK_SHIFT) & SD_TAG_SLACK_MAX);
}

static void uncount(uint64_t tag, size_t usable) {
  SHIM_ENTER(counting);
  if (counting) shim_tally(holding_in(tag), -(int64_t)size_in(tag, usable), -1);
}

// Makes the call again if it failed for want of the room that the shim took.
#define WITH_ROOM(call)                                                                            \
  ({                                                                                               \
    void *made = (call);                                                                           \
    SHIM_LIKELY(made) || !size || !shim_makes_room(size) ? made : (call);                          \
  })

__attribute__((noinline)) static void *allocate(size_t size, shim_caller caller) {
  if (!SHIM_READ(shim_counts_memory)) malloc_was_reached = true;
  if (!next.free && !find_next()) return early_block(size);
  void *block = WITH_ROOM(next.malloc(padded(size)));
  count(block, size, 0, caller);
  return block;
}

SHIM_EXPORT void *malloc(size_t size) {
  if (!SHIM_LIKELY(size < SMALL && SHIM_READ(shim_counts_memory)))
    return allocate(size, SHIM_CALLER);
  void *block = next.malloc(size + TAG_SIZE);
  if (SHIM_LIKELY(count_quickly(block, size, SHIM_CALLER))) return block;
  if (!block) return allocate(size, SHIM_CALLER);
  count(block, size, 0, SHIM_CALLER);
  return block;
}

SHIM_EXPORT void *calloc(size_t items, size_t item_size) {
  size_t size;
  bool too_large = __builtin_mul_overflow(items, item_size, &size);
  if (!SHIM_LIKELY(SHIM_READ(shim_counts_memory)) || too_large)
    return next.free || find_next() ? next.calloc(items, item_size) : early_block(size);
  void *block = WITH_ROOM(next.calloc(1, padded(size)));
  count(block, size, 0, SHIM_CALLER);
  return block;
}

__attribute__((noinline)) static void release(void *block) {
  if (is_early(block) || (!next.free && !find_next())) return;
  uint64_t *tag = valid_tag(block);
  if (tag) {
    uncount(*tag, usable_size(block));
    *tag = 0;
  }
  if (shim_python.is_readable) shim_python_before_release();
  next.free(block);
}

SHIM_EXPORT void free(void *block) {
  // The tag's place is known only once the size has been read; for a small block it is one of
  // these.
  for (uintptr_t line = 1; line <= 3; line++)
    __builtin_prefetch((void *)((uintptr_t)block + SD_CACHE_LINE * line), 1);
  uint64_t *tag = is_early(block) || shim_python.is_readable ? NULL : valid_tag(block);
  shim_guard *guard = SHIM_LIKELY(tag) ? shim_enter_own_lane() : NULL;
  if (!SHIM_LIKELY(guard)) {
    release(block);
    return;
  }
  shim_tally_own(holding_in(*tag), -(int64_t)size_in(*tag, usable_size(block)), -1);
  shim_change_own_guard(guard, -1);
  *tag = 0;
  next.free(block);
}

// A resized block keeps its age, so that one growing block counts as having outlived its trial.
static inline void *resize(void *block, size_t size, shim_caller caller) {
  if (is_early(block)) {
    void *moved = malloc(size);
    size_t left = (size_t)(early_arena + sizeof early_arena - (char *)block);
    return moved ? memcpy(moved, block, size < left ? size : left) : NULL;
  }
  if (!next.free && !find_next()) return block ? NULL : early_block(size);
  uint64_t *tag = valid_tag(block);
  uint64_t old_tag = tag ? *tag : 0;
  size_t old_usable = tag ? usable_size(block) : 0;
  bool frees = block && size == 0;
  if (tag) *tag = 0;
  void *moved = WITH_ROOM(next.realloc(block, frees ? 0 : padded(size)));
  if (tag && !moved && !frees) *tag = old_tag;
  else if (tag) uncount(old_tag, old_usable);
  count(moved, size, holding_in(old_tag).epoch, caller);
  return moved;
}

SHIM_EXPORT void *realloc(void *block, size_t size) { return resize(block, size, SHIM_CALLER); }

// glibc's reallocarray calls realloc, so it needs no entry here.

SHIM_EXPORT int posix_memalign(void **out, size_t alignment, size_t size) {
  int result = SHIM_NEXT(posix_memalign)(out, alignment, padded(size));
  if (result == ENOMEM && shim_makes_room(size))
    result = SHIM_NEXT(posix_memalign)(out, alignment, size);
  if (result == 0) count(*out, size, 0, SHIM_CALLER);
  return result;
}

#define ALLOCATOR(name, parameters, ...)                                                           \
  SHIM_EXPORT void *name parameters {                                                              \
    void *block = WITH_ROOM(SHIM_NEXT(name)(__VA_ARGS__));                                         \
    count(block, size, 0, SHIM_CALLER);                                                            \
    return block;                                                                                  \
  }
ALLOCATOR(memalign, (size_t alignment, size_t size), alignment, padded(size))
ALLOCATOR(aligned_alloc, (size_t alignment, size_t size), alignment, padded(size))
ALLOCATOR(valloc, (size_t size), padded(size))

SHIM_EXPORT void *pvalloc(size_t size) {
  // It may use all of its last page.
  if (size <= PTRDIFF_MAX) size = (size + SD_PAGE_SIZE - 1) & -(size_t)SD_PAGE_SIZE;
  void *block = WITH_ROOM(SHIM_NEXT(pvalloc)(padded(size)));
  count(block, size, 0, SHIM_CALLER);
  return block;
}

SHIM_EXPORT size_t malloc_usable_size(void *block) {
  if (is_early(block)) return 0;
  return valid_tag(block) ? usable_size(block) - TAG_SIZE : SHIM_NEXT(malloc_usable_size)(block);
}
