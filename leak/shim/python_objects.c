// Counts the small objects that Python carves from arenas of its own. Each gets a head that names
// its site. Larger ones come from malloc, and are counted there.
#include <dlfcn.h>
#include <stdlib.h>

#include "leak/shim/python.h"
#include "leak/shim/tally.h"

// PyMemAllocatorEx and PyMemAllocatorDomain.
typedef struct allocator {
  void *context;
  void *(*malloc)(void *context, size_t size);
  void *(*calloc)(void *context, size_t items, size_t item_size);
  void *(*realloc)(void *context, void *block, size_t size);
  void (*free)(void *context, void *block);
} allocator;
enum { DOMAIN_RAW, DOMAIN_MEM, DOMAIN_OBJECT };

enum { PYMALLOC_MAX = 512, HEAD = sizeof(sd_object_head) };
_Static_assert(HEAD % SD_MALLOC_ALIGNMENT == 0, "a head must keep its object aligned");

static allocator next;
static bool is_installed, was_called;

static inline bool gets_head(size_t size) {
  return size - 1 < PYMALLOC_MAX - HEAD && SHIM_READ(shim_counts_memory);
}

// What has no room for a head in pymalloc is made large enough for malloc.
static inline size_t without_head(size_t size) {
  return size > PYMALLOC_MAX - HEAD && size <= PYMALLOC_MAX ? PYMALLOC_MAX + 1 : size;
}

// Both pymalloc and malloc have memory of their own before every block.
static inline sd_object_head *head_of(void *object) {
  sd_object_head *head = (sd_object_head *)((uintptr_t)object - HEAD);
  return object && head->check == sd_object_check((uintptr_t)object) ? head : NULL;
}

// `epoch` is 0 for a new object, and stays so in one that could not be counted.
static inline void *count(sd_object_head *head, size_t size, uint32_t epoch, shim_caller caller) {
  if (!head) return NULL;
  void *object = head + 1;
  *head = (sd_object_head){.size = (uint16_t)size, .check = sd_object_check((uintptr_t)object)};
  SHIM_ENTER(counting);
  if (!counting) return object;
  shim_holding holding = {shim_python_heap_site(SD_RESOURCE_PYTHON_OBJECTS, caller),
                          epoch ? epoch : shim_epoch()};
  head->site = holding.site;
  head->epoch = (uint16_t)holding.epoch;
  shim_tally(holding, (int64_t)size, 1);
  shim_thread.lane->tallies[holding.site].last_block = (uintptr_t)object;
  return object;
}

__attribute__((always_inline)) static inline void uncount(sd_object_head head) {
  SHIM_ENTER(counting);
  if (counting && head.epoch)
    shim_tally((shim_holding){head.site % SD_SITES, head.epoch}, -head.size, -1);
}

#define IN_PYMALLOC(call)                                                                          \
  ({                                                                                               \
    shim_thread.in_pymalloc = true;                                                                \
    void *carved = (call);                                                                         \
    shim_thread.in_pymalloc = false;                                                               \
    carved;                                                                                        \
  })

static void *object_malloc(void *context, size_t size) {
  if (!gets_head(size)) return next.malloc(next.context, without_head(size));
  return count(IN_PYMALLOC(next.malloc(next.context, HEAD + size)), size, 0, SHIM_CALLER);
}

static void *object_calloc(void *context, size_t items, size_t item_size) {
  was_called = true;
  size_t size = items * item_size; // Python has checked it
  if (!gets_head(size)) return next.calloc(next.context, 1, without_head(size));
  return count(IN_PYMALLOC(next.calloc(next.context, 1, HEAD + size)), size, 0, SHIM_CALLER);
}

static void object_free(void *context, void *object) {
  sd_object_head *head = head_of(object);
  if (head) uncount(*head);
  if (head) head->check = 0;
  next.free(next.context, head ? (void *)head : object);
}

static void *move_out(sd_object_head *head, size_t size) {
  void *moved = next.malloc(next.context, without_head(size));
  if (!moved) return NULL;
  memcpy(moved, head + 1, size < head->size ? size : head->size);
  object_free(NULL, head + 1);
  return moved;
}

static void *object_realloc(void *context, void *object, size_t size) {
  sd_object_head *head = head_of(object);
  if (!head && (object || !gets_head(size)))
    return next.realloc(next.context, object, without_head(size));
  if (!head)
    return count(IN_PYMALLOC(next.malloc(next.context, HEAD + size)), size, 0, SHIM_CALLER);
  if (!gets_head(size)) return move_out(head, size);
  sd_object_head old = *head;
  head->check = 0;
  sd_object_head *moved = IN_PYMALLOC(next.realloc(next.context, head, HEAD + size));
  if (!moved) head->check = old.check;
  else uncount(old);
  return count(moved, size, old.epoch, SHIM_CALLER);
}

// PYTHONMALLOC and -X dev put another allocator in our place as Python starts. With malloc, all is
// counted anyway.
void shim_python_check_allocator(void) {
  const char *chosen = getenv("PYTHONMALLOC");
  bool is_malloc = chosen && strncmp(chosen, "malloc", strlen("malloc")) == 0;
  if (is_installed && !was_called && !is_malloc) shim_set_flags(SD_OWNER_PYTHON_OTHER_ALLOCATOR);
}

void shim_python_count_objects(void) {
  typedef void accessor(int domain, allocator *);
  accessor *get = (accessor *)dlsym(RTLD_DEFAULT, "PyMem_GetAllocator");
  accessor *set = (accessor *)dlsym(RTLD_DEFAULT, "PyMem_SetAllocator");
  if (!get || !set) return;
  allocator raw, memory;
  get(DOMAIN_RAW, &raw);
  get(DOMAIN_MEM, &memory);
  get(DOMAIN_OBJECT, &next);
  bool is_pymalloc = next.malloc != raw.malloc && next.malloc == memory.malloc && !next.context;
  if (!is_pymalloc) return;
  allocator ours = {NULL, object_malloc, object_calloc, object_realloc, object_free};
  set(DOMAIN_MEM, &ours);
  set(DOMAIN_OBJECT, &ours);
  is_installed = true;
}
