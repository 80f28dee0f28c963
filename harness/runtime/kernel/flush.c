#include "runtime/device/memory.h"
#include "runtime/kernel/fill.h"

#if defined(__x86_64__)
#include "process/arch/x86_64/cache.h"
#elif defined(__aarch64__)
#include "process/arch/aarch64/cache.h"
#else
#error "add a cache.h for this processor under process/arch"
#endif

void mrt_cache_flush(const mrt_tensor *tensor) {
  const char *start = mrt_tensor_host_address(tensor);
  if (!start || tensor->size == 0) return;
  for (size_t at = 0; at < tensor->size; at += SD_CACHE_LINE) sd_evict_line(start + at);
  sd_evict_line(start + tensor->size - 1); // one line more, if the start is not aligned
  sd_await_evictions();
}
