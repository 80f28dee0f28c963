// From a call to the number of its stack.
#include "leak/shim/record_cache.h"
#include "leak/shim/walk.h"

static shim_cached_stack *stack_caches[SD_LANES];

static uint32_t unwind(sd_resource resource, uintptr_t first, shim_walk *walk,
                       const shim_python_frames *frames) {
  uint32_t words[SD_SITE_WORDS_MAX] = {[SD_SITE_RESOURCE] = resource};
  uint32_t size = SD_SITE_FRAMES;
  if (first) words[size++] = shim_rule_at(first + 1, walk->version).frame;
  if (frames) {
    size += shim_python_unwind(frames, walk, resource, words + size, &words[SD_SITE_CALLERS]);
    return shim_intern_site(words, size);
  }
  for (uint32_t depth = 0; depth < SD_STACK_DEPTH && !walk->ended; depth++) {
    uint32_t frame = shim_walk_on(walk).frame;
    if (frame) words[size++] = frame;
  }
  return shim_intern_site(words, size);
}

// A signal handler may make these calls while the interpreter is changing its frames.
uint32_t shim_site_with(sd_resource resource, uintptr_t first, shim_caller caller) {
  if (!shim_stack_has_room(SHIM_NATIVE_WALK_BYTES)) return resource;
  shim_walk walk = shim_start_walk(caller);
  shim_checked_python python;
  bool in_python = shim_python.is_readable && shim_stack_has_room(SHIM_PYTHON_WALK_BYTES) &&
                   shim_python_check_frames(&python);
  return unwind(resource, first, &walk, in_python ? &python.frames : NULL);
}

// Most processes, such as compilers, are gone after a few samples, and what the others allocate by
// then is warm-up. Neither is worth a whole stack.
static bool is_newborn(void) {
  return SHIM_READ(shim_shared->epoch) - shim_process->first_epoch < shim_shared->newborn_epochs;
}

static uint32_t site_of_caller_alone(sd_resource resource, shim_caller caller) {
  uintptr_t address = caller[SHIM_RETURN_ADDRESS];
  uint64_t version = SHIM_READ(shim_code_version), key = shim_mix(address, version + resource);
  uint32_t site = shim_recall(key);
  if (site) return site;
  if (!shim_stack_has_room(SHIM_NATIVE_WALK_BYTES)) return resource;
  uint32_t frame = shim_rule_at(address, version).frame;
  return frame ? shim_remember(key, shim_intern_site((uint32_t[]){resource, 0, frame}, 3))
               : resource;
}

uint32_t shim_find_site(sd_resource resource, shim_caller caller, const shim_python_frames *frames,
                        shim_cached_stack *cached, uint64_t key) {
  if (!frames && is_newborn()) return site_of_caller_alone(resource, caller);
  if (frames && !shim_stack_has_room(SHIM_PYTHON_WALK_BYTES)) return resource;
  if (!frames && !shim_stack_has_room(SHIM_NATIVE_WALK_BYTES)) return resource;
  shim_walk walk = shim_start_walk(caller);
  if (!cached || !walk.on_own_stack) return unwind(resource, 0, &walk, frames);
  cached->key = 0;
  atomic_signal_fence(memory_order_seq_cst);
  cached->depth = 0;
  walk.cached = cached;
  cached->site = unwind(resource, 0, &walk, frames);
  while (cached->depth % SHIM_STACK_CACHE_STRIDE)
    cached->returns[cached->depth++] = cached->returns[0];
  atomic_signal_fence(memory_order_seq_cst);
  cached->key = key;
  return cached->site;
}

static void free_stack_cache(uint32_t lane) {
  if (stack_caches[lane]) SHIM_SYSCALL(SYS_munmap, stack_caches[lane], SHIM_STACK_CACHE_SIZE);
  stack_caches[lane] = NULL;
}

shim_cached_stack *shim_new_stack_cache(uint32_t lane) {
  free_stack_cache(lane);
  return stack_caches[lane] = shim_pages(SHIM_STACK_CACHE_SIZE);
}

void shim_free_stack_caches(void) {
  for (uint32_t lane = 0; lane < SD_LANES; lane++) free_stack_cache(lane);
}
