// rules.h: how to get from a return address to the next, learnt once from libgcc's unwinder.
#pragma once

#include "leak/shim/shim.h"
#include "process/arch/x86_64/unwind.h"

typedef union shim_rule {
  struct {
    uint64_t step : SHIM_STEP_BITS;
    uint64_t frame : 24; // its record; 0 for the shim's own code
    uint64_t in_interpreter : 1;
    uint64_t in_evaluator : 1;
  };
  uint64_t bits;
} shim_rule;

// modules.c
struct dl_find_object;
uint32_t shim_module_record(const struct dl_find_object *module);
// Changes when code is unloaded, since other code may then take its addresses.
extern _Atomic uint64_t shim_code_version __attribute__((visibility("hidden")));

shim_rule shim_learn_rule(uintptr_t address);

// A torn entry of the cache fails its check, and is learnt again.
static inline shim_rule shim_rule_at(uintptr_t address, uint64_t version) {
  __auto_type cached = &shim_caches->rules[(address * SHIM_GOLDEN) >> (64 - SHIM_RULE_CACHE_BITS)];
  uint64_t key = address ^ version;
  shim_rule rule = {.bits = SHIM_READ(cached->bits)};
  if (SHIM_LIKELY((SHIM_READ(cached->check) ^ rule.bits) == key)) return rule;
  rule = shim_learn_rule(address);
  atomic_store_explicit(&cached->bits, rule.bits, memory_order_relaxed);
  atomic_store_explicit(&cached->check, key ^ rule.bits, memory_order_relaxed);
  return rule;
}
