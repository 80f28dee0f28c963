// rules.h: how to get from a return address to the next, learnt once from libgcc's unwinder.
#pragma once

#include "leak/shim/shim.h"

typedef union shim_rule {
  struct {
    uint64_t frame : 24;      // its record; 0 for the shim's own code
    uint64_t size_words : 22; // from the base register to the caller's stack; 0 ends the walk
    uint64_t fp_words : 16;   // how far below that the frame pointer is saved; 0 if it is not
    uint64_t based_on_fp : 1;
  };
  uint64_t bits;
} shim_rule;

// Threads share the cache without a lock: a torn entry fails its check, and is learnt again.
typedef struct shim_cached_rule {
  _Atomic uint64_t check, bits;
} shim_cached_rule;

enum { SHIM_RULE_CACHE_BITS = 16 };
extern shim_cached_rule shim_rule_cache[];
// Changes when code is unloaded, since other code may then take its addresses.
extern _Atomic uint64_t shim_code_version __attribute__((visibility("hidden")));

shim_rule shim_learn_rule(uintptr_t address);

static inline shim_rule shim_rule_at(uintptr_t address, uint64_t version) {
  shim_cached_rule *cached =
      &shim_rule_cache[(address * UINT64_C(0x9e3779b97f4a7c15)) >> (64 - SHIM_RULE_CACHE_BITS)];
  uint64_t key = address ^ version;
  shim_rule rule = {.bits = atomic_load_explicit(&cached->bits, memory_order_relaxed)};
  if (SHIM_LIKELY((atomic_load_explicit(&cached->check, memory_order_relaxed) ^ rule.bits) == key))
    return rule;
  rule = shim_learn_rule(address);
  atomic_store_explicit(&cached->bits, rule.bits, memory_order_relaxed);
  atomic_store_explicit(&cached->check, key ^ rule.bits, memory_order_relaxed);
  return rule;
}
