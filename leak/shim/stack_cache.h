// stack_cache.h: the site of an allocation. Unwinding each would cost many times the allocation, so
// a busy thread remembers where on its stack the return addresses of a known site lay. If the same
// addresses lie there again, under the same Python frames, it is that site.
#pragma once

#include "leak/shim/python.h"
#include "leak/shim/rules.h"

enum { SHIM_STACK_CACHE_BITS = 10, SHIM_STACK_CACHE_STRIDE = 4 };

typedef struct shim_return {
  const uintptr_t *at;
  uintptr_t address;
} shim_return;

typedef struct shim_cached_stack {
  uint64_t key; // the innermost frame, the version of the code, and Python's frames
  uint32_t site;
  uint32_t depth; // padded to a multiple of the stride
  shim_return returns[SD_STACK_DEPTH];
} shim_cached_stack;
enum { SHIM_STACK_CACHE_SIZE = sizeof(shim_cached_stack) << SHIM_STACK_CACHE_BITS };

#pragma GCC visibility push(hidden)
// Unwinds, and fills in `cached` unless that is NULL. `frames` is NULL outside Python.
uint32_t shim_find_site(sd_resource resource, shim_caller caller, const shim_python_frames *frames,
                        shim_cached_stack *cached, uint64_t key);
// For the new owner of a lane: the lane's old entries point into another stack. May return NULL.
shim_cached_stack *shim_new_stack_cache(uint32_t lane);
void shim_free_stack_caches(void);
#pragma GCC visibility pop

__attribute__((always_inline)) static inline uint32_t
shim_cached_site(sd_resource resource, shim_caller caller, const shim_python_frames *frames) {
  if (!shim_thread.stack_cache) return shim_find_site(resource, caller, frames, NULL, 0);
  uint64_t key = ((uintptr_t)caller ^ SHIM_READ(shim_code_version)) + resource;
  if (frames) key ^= frames->hash * SHIM_GOLDEN;
  uint64_t hash = (key + caller[SHIM_RETURN_ADDRESS] * 31) * SHIM_GOLDEN;
  shim_cached_stack *cached = &shim_thread.stack_cache[hash >> (64 - SHIM_STACK_CACHE_BITS)];
  if (!SHIM_LIKELY(cached->key == key))
    return shim_find_site(resource, caller, frames, cached, key);
  uintptr_t differences = 0;
  const shim_return *each = cached->returns, *end = each + cached->depth;
  do {
    differences |= (*each[0].at ^ each[0].address) | (*each[1].at ^ each[1].address) |
                   (*each[2].at ^ each[2].address) | (*each[3].at ^ each[3].address);
  } while ((each += SHIM_STACK_CACHE_STRIDE) < end);
  return SHIM_LIKELY(!differences) ? cached->site
                                   : shim_find_site(resource, caller, frames, cached, key);
}

__attribute__((always_inline)) static inline uint32_t shim_heap_site(shim_caller caller) {
  return shim_python.is_readable ? shim_python_heap_site(SD_RESOURCE_HEAP, caller)
                                 : shim_cached_site(SD_RESOURCE_HEAP, caller, NULL);
}
