// proofs.h: the site of an allocation. Unwinding each would cost many times the allocation, so a
// busy thread keeps proofs: where on its stack the return addresses of a known site lay. If the
// same addresses lie there again, it is that site.
#pragma once

#include "leak/shim/rules.h"

enum { SHIM_PROOF_BITS = 10, SHIM_PROOF_STRIDE = 4 };

typedef struct shim_return {
  const uintptr_t *at;
  uintptr_t address;
} shim_return;

typedef struct shim_proof {
  uintptr_t key; // the innermost frame and the version of the code
  uint32_t site;
  uint32_t depth; // padded to a multiple of the stride
  shim_return returns[SD_STACK_DEPTH];
} shim_proof;

// Unwinds, and fills in `proof` unless that is NULL.
uint32_t shim_prove(shim_proof *proof, uintptr_t key, shim_caller caller);
// For the new owner of a lane: the lane's old proofs point into another stack. May be NULL.
shim_proof *shim_fresh_proofs(uint32_t lane);

static inline uint32_t shim_heap_site(shim_caller caller) {
  if (!shim_thread.proofs) return shim_prove(NULL, 0, caller);
  uintptr_t key =
      (uintptr_t)caller ^ atomic_load_explicit(&shim_code_version, memory_order_relaxed);
  uint64_t hash = (key + caller[SHIM_RETURN_ADDRESS] * 31) * UINT64_C(0x9e3779b97f4a7c15);
  shim_proof *proof = &shim_thread.proofs[hash >> (64 - SHIM_PROOF_BITS)];
  if (!SHIM_LIKELY(proof->key == key)) return shim_prove(proof, key, caller);
  uintptr_t differences = 0;
  const shim_return *each = proof->returns, *end = each + proof->depth;
  do {
    differences |= (*each[0].at ^ each[0].address) | (*each[1].at ^ each[1].address) |
                   (*each[2].at ^ each[2].address) | (*each[3].at ^ each[3].address);
  } while ((each += SHIM_PROOF_STRIDE) < end);
  return SHIM_LIKELY(!differences) ? proof->site : shim_prove(proof, key, caller);
}
