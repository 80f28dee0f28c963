#include "fuzz/support/heap.h"

#ifdef SD_FUZZ_CHECKS_HEAP

#include <sanitizer/allocator_interface.h>
#include <sanitizer/lsan_interface.h>
#include <stdatomic.h>
#include <stdlib.h>

// Memory that grows but stays reachable would otherwise cost a check for every input.
enum { CHECKS_MAX = 50 };

static atomic_long blocks;

static void count_allocation(const volatile void *block, size_t size) { blocks++; }
static void count_free(const volatile void *block) { blocks--; }

void sd_fuzz_heap_start(void) {
  __sanitizer_install_malloc_and_free_hooks(count_allocation, count_free);
}

long sd_fuzz_heap_blocks(void) { return blocks; }

void sd_fuzz_heap_check(void) {
  static int checks;
  if (checks++ < CHECKS_MAX && __lsan_do_recoverable_leak_check()) abort();
}

#else

void sd_fuzz_heap_start(void) {}
long sd_fuzz_heap_blocks(void) { return 0; }
void sd_fuzz_heap_check(void) {}

#endif
