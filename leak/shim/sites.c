// From a call to the number of its stack. Unwinding every allocation would cost many times the
// allocation, so each busy thread keeps proofs: where on the stack the return addresses of a known
// site lay. If the same addresses lie there again, it is that site.
#include <errno.h>

#include "leak/shim/rules.h"

enum { PROOF_BITS = 10, WORD = sizeof(uintptr_t), PAGE = 4096 };

typedef struct proof {
  uintptr_t key; // the innermost frame and the version of the code
  uint32_t site, depth;
  struct {
    const uintptr_t *at;
    uintptr_t address;
  } returns[SD_STACK_DEPTH];
} proof;

static proof *proofs_by_lane[SD_LANES];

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

// Fills in `record` unless it is NULL.
static uint32_t unwind(sd_resource resource, uintptr_t first, walk from, uint32_t depth_max, proof *record) {
  uint64_t version = shim_code_version;
  uint32_t words[2 + SD_STACK_DEPTH];
  uint32_t size = 0, depth = 0;
  words[size++] = resource;
  if (first) words[size++] = shim_rule_at(first + 1, version).frame;
  while (depth < depth_max) {
    uintptr_t address = *from.return_at;
    if (record) {
      record->returns[depth].at = from.return_at;
      record->returns[depth].address = address;
    }
    depth++;
    shim_rule rule = shim_rule_at(address, version);
    if (rule.frame) words[size++] = rule.frame;
    if (!step(&from, rule)) break;
  }
  if (record) record->depth = depth;
  return shim_intern_site(words, size);
}

uint32_t shim_site_with(sd_resource resource, uintptr_t first, shim_caller caller) {
  return unwind(resource, first, start_walk(caller), SD_STACK_DEPTH, NULL);
}

// Most processes, such as compilers, never see a second sample, and what the others allocate by then
// is warm-up. Neither is worth a whole stack.
static bool is_newborn(void) {
  return atomic_load_explicit(&shim_shared->epoch, memory_order_relaxed) - shim_process->first_epoch < 2;
}

__attribute__((noinline)) static uint32_t prove(proof *record, uintptr_t key, shim_caller caller) {
  walk from = start_walk(caller);
  if (is_newborn()) return unwind(SD_RESOURCE_HEAP, 0, from, 1, NULL);
  if (!record || !from.on_own_stack) return unwind(SD_RESOURCE_HEAP, 0, from, SD_STACK_DEPTH, NULL);
  record->key = 0;
  atomic_signal_fence(memory_order_seq_cst);
  record->site = unwind(SD_RESOURCE_HEAP, 0, from, SD_STACK_DEPTH, record);
  atomic_signal_fence(memory_order_seq_cst);
  record->key = key;
  return record->site;
}

void shim_forget_proofs(uint32_t lane) {
  if (proofs_by_lane[lane])
    SHIM_SYSCALL(SYS_munmap, proofs_by_lane[lane], sizeof(proof) << PROOF_BITS);
  proofs_by_lane[lane] = shim_pages(sizeof(proof) << PROOF_BITS);
}

uint32_t shim_heap_site(shim_caller caller) {
  proof *proofs = proofs_by_lane[shim_thread.lane_number];
  if (!proofs) return prove(NULL, 0, caller);
  uintptr_t key =
      (uintptr_t)caller ^ atomic_load_explicit(&shim_code_version, memory_order_relaxed);
  uint64_t hash = (key + caller[SHIM_RETURN_ADDRESS] * 31) * UINT64_C(0x9e3779b97f4a7c15);
  proof *record = &proofs[hash >> (64 - PROOF_BITS)];
  if (record->key != key) return prove(record, key, caller);
  for (uint32_t i = 0; i < record->depth; i++)
    if (*record->returns[i].at != record->returns[i].address) return prove(record, key, caller);
  return record->site;
}
