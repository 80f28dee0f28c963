// The one file of the runtime that depends on the processor.
#include "runtime/device/memory.h"
#include "runtime/kernel/fill.h"

enum { CACHE_LINE = 64 };

#if defined(__x86_64__)
#include <emmintrin.h>
static void evict_line(const void *address) { _mm_clflush(address); }
static void await_evictions(void) { _mm_mfence(); }
#elif defined(__aarch64__)
static void evict_line(const void *address) {
  __asm__ volatile("dc civac, %0" : : "r"(address) : "memory");
}
static void await_evictions(void) { __asm__ volatile("dsb ish" : : : "memory"); }
#else
#error "add this processor's instruction that evicts a cache line"
#endif

void mrt_cache_flush(const mrt_tensor *tensor) {
  const char *start = mrt_tensor_host_address(tensor);
  if (!start || tensor->size == 0) return;
  for (size_t at = 0; at < tensor->size; at += CACHE_LINE) evict_line(start + at);
  evict_line(start + tensor->size - 1); // one line more, if the start is not aligned
  await_evictions();
}
