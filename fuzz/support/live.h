// live.h: counting what is live in this process, cheaply enough to do it around every input.
// Sequence targets get this check without asking; call it to compare two points of one program.
#pragma once

#include <stdbool.h>
#include <stddef.h>

typedef struct sd_fuzz_live {
  size_t objects;     // of the runtime, if the program has it
  size_t descriptors; // among the lowest 64, which are the ones that the kernel hands out first
  size_t threads;
  bool has_children;
} sd_fuzz_live;

// Call it once, before the first count.
void sd_fuzz_live_start(void);
sd_fuzz_live sd_fuzz_count_live(void);
// Both wait a moment for threads that are ending.
bool sd_fuzz_more_is_live(const sd_fuzz_live *before);
void sd_fuzz_require_no_more_live(const sd_fuzz_live *before);
