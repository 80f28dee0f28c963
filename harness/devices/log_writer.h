// log_writer.h: how a preloaded library keeps its log of launches. Any thread may call these; none
// takes a lock or reads a stack.
#pragma once

#include <stdbool.h>

#include "devices/launch_log.h"

// The launches of a queue after one number and up to another. Without a stream, those of the whole
// context.
typedef struct log_span {
  sd_log_queue queue;
  uint64_t after, last;
} log_span;

#define LOG_READ(atomic) atomic_load_explicit(&(atomic), memory_order_relaxed)
#define LOG_WRITE(atomic, value) atomic_store_explicit(&(atomic), value, memory_order_release)

#pragma GCC visibility push(hidden)

extern sd_launch_log launch_log;

static inline log_span log_all_of(sd_log_queue queue) {
  return (log_span){queue, 0, LOG_READ(launch_log.activity.launched)};
}

// `sizes` is the grid and then the block. Returns the span of this launch alone.
log_span log_launch(uintptr_t function, sd_log_queue queue, const uint32_t sizes[6]);
// These have finished, or were never given to the device.
void log_strike_out(log_span span);
// For a forked child, which has none of its parent's work.
void log_forget_launches(void);

// An event that completes only after these launches. The oldest are forgotten, and then give an
// empty span.
void log_keep_event(uintptr_t event, log_span span);
log_span log_before_event(uintptr_t event);

void log_keep_name(uintptr_t function, uintptr_t module, const char *name);
void log_forget_names(uintptr_t module);

#pragma GCC visibility pop
