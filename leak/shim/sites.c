// From a call to the number of its stack.
#include <errno.h>

#include "leak/shim/proofs.h"

enum { WORD = sizeof(uintptr_t), PAGE = 4096, CALLERS_CACHED = 512 };

typedef struct walk {
  const uintptr_t *return_at;
  uintptr_t fp;
  uintptr_t readable_end; // of the memory above the frame that is known to be there
  bool on_own_stack;
} walk;

// The kernel reads the signal set before it looks at the invalid operation.
static bool is_readable(uintptr_t address) {
  return SHIM_SYSCALL(SYS_rt_sigprocmask, -1, address, NULL, sizeof(uint64_t)) == -EINVAL;
}

static walk start_walk(shim_caller caller) {
  uintptr_t frame = (uintptr_t)caller;
  bool own = frame >= shim_thread.stack_low && frame < shim_thread.stack_high;
  return (walk){.return_at = &caller[SHIM_RETURN_ADDRESS],
                .fp = caller[SHIM_SAVED_FP],
                .readable_end = own ? shim_thread.stack_high : (frame | (PAGE - 1)) + 1,
                .on_own_stack = own};
}

// On a coroutine's or a signal handler's stack the end is not known, so each page is tried first.
static bool may_read(walk *from, uintptr_t end) {
  for (int pages = 0; end > from->readable_end; pages++) {
    if (from->on_own_stack || pages == 64 || !is_readable(from->readable_end)) return false;
    from->readable_end += PAGE;
  }
  return true;
}

static inline bool step(walk *from, shim_rule rule) {
  uintptr_t sp = (uintptr_t)(from->return_at + 1);
  uintptr_t next_sp = (rule.based_on_fp ? from->fp : sp) + (uintptr_t)rule.size_words * WORD;
  if (!rule.size_words || next_sp < sp + WORD || next_sp % WORD) return false;
  if (next_sp > from->readable_end && !may_read(from, next_sp)) return false;
  uintptr_t saved_fp = next_sp - (uintptr_t)rule.fp_words * WORD;
  if (rule.fp_words && saved_fp >= sp) from->fp = *(const uintptr_t *)saved_fp;
  from->return_at = (const uintptr_t *)next_sp - 1;
  return true;
}

// Fills in `proof` unless it is NULL.
static uint32_t unwind(sd_resource resource, uintptr_t first, walk from, shim_proof *proof) {
  uint64_t version = shim_code_version;
  uint32_t words[2 + SD_STACK_DEPTH];
  uint32_t size = 0, depth = 0;
  words[size++] = resource;
  if (first) words[size++] = shim_rule_at(first + 1, version).frame;
  while (depth < SD_STACK_DEPTH) {
    uintptr_t address = *from.return_at;
    if (proof) proof->returns[depth] = (shim_return){from.return_at, address};
    depth++;
    shim_rule rule = shim_rule_at(address, version);
    if (rule.frame) words[size++] = rule.frame;
    if (!step(&from, rule)) break;
  }
  if (proof) proof->depth = depth;
  return shim_intern_site(words, size);
}

uint32_t shim_site_with(sd_resource resource, uintptr_t first, shim_caller caller) {
  return unwind(resource, first, start_walk(caller), NULL);
}

// Most processes, such as compilers, are gone after a few samples, and what the others allocate by
// then is warm-up. Neither is worth a whole stack.
static bool is_newborn(void) {
  uint32_t epoch = atomic_load_explicit(&shim_shared->epoch, memory_order_relaxed);
  return epoch - shim_process->first_epoch < shim_shared->newborn_epochs;
}

static uint32_t site_of_caller_alone(shim_caller caller) {
  static _Atomic uint64_t known[CALLERS_CACHED]; // a frame, and below it its site
  uint32_t frame = shim_rule_at(caller[SHIM_RETURN_ADDRESS], shim_code_version).frame;
  _Atomic uint64_t *entry = &known[frame % CALLERS_CACHED];
  uint64_t pair = atomic_load_explicit(entry, memory_order_relaxed);
  if (pair >> 32 == frame) return (uint32_t)pair;
  uint32_t site = shim_intern_site((uint32_t[]){SD_RESOURCE_HEAP, frame}, frame ? 2 : 1);
  atomic_store_explicit(entry, (uint64_t)frame << 32 | site, memory_order_relaxed);
  return site;
}

uint32_t shim_prove(shim_proof *proof, uintptr_t key, shim_caller caller) {
  if (is_newborn()) return site_of_caller_alone(caller);
  walk from = start_walk(caller);
  if (!proof || !from.on_own_stack) return unwind(SD_RESOURCE_HEAP, 0, from, NULL);
  proof->key = 0;
  atomic_signal_fence(memory_order_seq_cst);
  proof->site = unwind(SD_RESOURCE_HEAP, 0, from, proof);
  while (proof->depth % SHIM_PROOF_STRIDE) proof->returns[proof->depth++] = proof->returns[0];
  atomic_signal_fence(memory_order_seq_cst);
  proof->key = key;
  return proof->site;
}

shim_proof *shim_fresh_proofs(uint32_t lane) {
  static shim_proof *by_lane[SD_LANES];
  const size_t size = sizeof(shim_proof) << SHIM_PROOF_BITS;
  if (by_lane[lane]) SHIM_SYSCALL(SYS_munmap, by_lane[lane], size);
  return by_lane[lane] = shim_pages(size);
}
