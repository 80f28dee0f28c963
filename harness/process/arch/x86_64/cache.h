// cache.h: evicting memory from the processor's caches.
#pragma once

#include <emmintrin.h>

enum { SD_CACHE_LINE = 64 };

static inline void sd_evict_line(const void *address) { _mm_clflush(address); }
static inline void sd_await_evictions(void) { _mm_mfence(); }
