// walk.h: a walk up the calling thread's native stack, which reads only memory that is there.
#pragma once

#include "leak/shim/stack_cache.h"

typedef struct shim_walk {
  shim_frame frame;
  uintptr_t readable_end; // of the memory above the frame that is known to be there
  uint64_t version;       // of the code
  bool on_own_stack, ended;
  shim_cached_stack *cached; // takes the return addresses that are passed, unless it is NULL
} shim_walk;

// What a walk and the learning of a rule may need of the stack, without and with Python's frames.
enum { SHIM_NATIVE_WALK_BYTES = 3 << 10, SHIM_PYTHON_WALK_BYTES = 8 << 10 };

#pragma GCC visibility push(hidden)
bool shim_is_readable(uintptr_t address);
bool shim_stack_has_room(size_t bytes);
shim_walk shim_start_walk(shim_caller caller);
// Returns the rule of the call that it passes. Not for a walk that has ended.
shim_rule shim_walk_on(shim_walk *walk);
#pragma GCC visibility pop

static inline bool shim_is_on_own_stack(const void *address) {
  return (uintptr_t)address >= shim_thread.stack_low && (uintptr_t)address < shim_thread.stack_high;
}
