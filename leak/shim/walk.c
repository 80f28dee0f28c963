#include "leak/shim/walk.h"

#include <errno.h>
#include <signal.h>

enum { PAGES_TRIED_MAX = 64 };

// The kernel reads the signal set before it looks at the invalid operation.
bool shim_is_readable(uintptr_t address) {
  return SHIM_SYSCALL(SYS_rt_sigprocmask, -1, address, NULL, sizeof(shim_signals)) == -EINVAL;
}

bool shim_stack_has_room(size_t bytes) {
  stack_t handlers = {.ss_flags = 0};
  uintptr_t here = (uintptr_t)&handlers;
  if (shim_is_on_own_stack(&handlers) && here - shim_thread.stack_low >= bytes) return true;
  SHIM_SYSCALL(SYS_sigaltstack, NULL, &handlers);
  if (handlers.ss_flags & SS_ONSTACK) return here - (uintptr_t)handlers.ss_sp >= bytes;
  bool is_near_own_end = shim_thread.stack_low && here + SD_PAGE_SIZE >= shim_thread.stack_low &&
                         here < shim_thread.stack_high;
  if (is_near_own_end) return false;
  // A coroutine's stack has an end that we can see only if a guard page lies there.
  for (uintptr_t page = (here - bytes) & -(uintptr_t)SD_PAGE_SIZE; page + SD_PAGE_SIZE <= here;
       page += SD_PAGE_SIZE)
    if (!shim_is_readable(page)) return false;
  return true;
}

shim_walk shim_start_walk(shim_caller caller) {
  bool own = shim_is_on_own_stack(caller);
  uintptr_t page_end = ((uintptr_t)caller | (SD_PAGE_SIZE - 1)) + 1;
  return (shim_walk){.frame = shim_frame_of(caller),
                     .readable_end = own ? shim_thread.stack_high : page_end,
                     .version = SHIM_READ(shim_code_version),
                     .on_own_stack = own};
}

// On a coroutine's or a signal handler's stack the end is not known, so each page is tried first.
static bool may_read(shim_walk *walk, uintptr_t end) {
  for (int pages = 0; end > walk->readable_end; pages++) {
    if (walk->on_own_stack || pages == PAGES_TRIED_MAX || !shim_is_readable(walk->readable_end))
      return false;
    walk->readable_end += SD_PAGE_SIZE;
  }
  return true;
}

shim_rule shim_walk_on(shim_walk *walk) {
  uintptr_t address = *walk->frame.return_at;
  shim_cached_stack *cached = walk->cached;
  if (cached && cached->depth < SD_STACK_DEPTH)
    cached->returns[cached->depth++] = (shim_return){walk->frame.return_at, address};
  shim_rule rule = shim_rule_at(address, walk->version);
  shim_step step = {.bits = rule.step};
  uintptr_t end = shim_frame_end(walk->frame, step);
  walk->ended = !end || !may_read(walk, end);
  if (!walk->ended) walk->frame = shim_frame_caller(walk->frame, step, end);
  return rule;
}
