// cache.h: evicting memory from the processor's caches.
#pragma once

enum { SD_CACHE_LINE = 64 };

static inline void sd_evict_line(const void *address) {
  __asm__ volatile("dc civac, %0" : : "r"(address) : "memory");
}
static inline void sd_await_evictions(void) { __asm__ volatile("dsb ish" : : : "memory"); }
