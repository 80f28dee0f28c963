// Leaks of heap, in every shape and through every entry point.
#include "trials.h"

#include <malloc.h>

static void settle(void *block) {
  CHECK(used(block));
  if (cured) free(block);
}

NOINLINE static void by_calloc(void) { settle(calloc(10, 10)); }
NOINLINE static void by_memalign(void) { settle(memalign(256, 100)); }
NOINLINE static void by_aligned_alloc(void) { settle(aligned_alloc(64, 128)); }
NOINLINE static void by_valloc(void) { settle(valloc(100)); }
NOINLINE static void by_pvalloc(void) { settle(pvalloc(100)); }
NOINLINE static void by_reallocarray(void) { settle(reallocarray(NULL, 10, 10)); }
NOINLINE static void by_strdup(void) { settle(strdup(used("a name"))); }
NOINLINE static void huge_untouched(void) { settle(malloc(8 << 20)); }

// A block that is a mapping of its own, and all but fills it. glibc 2.43 lets more of it be used.
NOINLINE static void fill_mapped_block(void) {
  mallopt(M_MMAP_THRESHOLD, 128 << 10);
  char *block = malloc((256 << 10) - 24 - trial % 3 * 8);
  settle(memset(block, 1, malloc_usable_size(block)));
}

NOINLINE static void every_fifth(void) {
  if (trial % 5 == 0) settle(malloc(50));
}

NOINLINE static void now_and_then(void) {
  if (random_below(3) == 0) settle(malloc(100 + random_below(1000)));
}

NOINLINE static void *wrapper(size_t size, int depth) {
  return used(depth ? wrapper(size, depth - 1) : malloc(size));
}

static void churn(void) {
  static void *nodes[2000];
  for (int i = 0; i < 3000; i++) {
    void **node = &nodes[random_below(COUNT(nodes))];
    free(*node);
    *node = wrapper(16 + random_below(4096), 12);
  }
}

NOINLINE static void make_span(void) { settle(wrapper(48, 12)); }
static void behind_wrapper(void) {
  churn();
  make_span();
}

// The leak and the churn have the very same stack.
NOINLINE static void same_stack(void) {
  static void *nodes[500];
  for (int i = 0; i < 8000; i++) {
    void **node = &nodes[random_below(COUNT(nodes))];
    if (i != 7999 || cured) free(*node);
    *node = used(malloc(16 + random_below(4096)));
  }
}

NOINLINE static void *arena_take(size_t size) {
  static char *chunk;
  static size_t left;
  if (size > left) {
    if (cured) free(chunk);
    chunk = used(malloc(left = 16384));
  }
  left -= size;
  return chunk + left;
}
NOINLINE static void intern_name(void) { used(arena_take(4000)); }

NOINLINE static void doubling(void) {
  static char *log;
  static size_t size, room;
  if (cured && trial > 12) size = 0;
  if ((size += 100) > room) log = used(realloc(log, room = room ? 2 * room : 128));
}

NOINLINE static void copied_each_trial(void) {
  static char *text;
  char *longer = used(malloc(1000 * (size_t)(cured ? 1 : trial)));
  free(text);
  text = longer;
}

// No one stack leaks twice, but all go through the same function.
NOINLINE static void keep_node(void) { settle(malloc(64)); }
NOINLINE static void visit_right(unsigned path, int depth);
NOINLINE static void visit_left(unsigned path, int depth) {
  if (depth == 0) keep_node();
  else (path & 1 ? visit_right : visit_left)(path >> 1, depth - 1);
  used(&path);
}
NOINLINE static void visit_right(unsigned path, int depth) {
  visit_left(path, depth);
  used(&depth);
}
static void many_stacks(void) { visit_left((unsigned)trial, 8); }

// A batch of eight is freed at once, but for one.
NOINLINE static void under_sawtooth(void) {
  static void *batch[8];
  batch[trial % 8] = used(malloc(8000));
  for (size_t i = !cured; trial % 8 == 0 && i < COUNT(batch); i++) free(batch[i]);
}

NOINLINE static void after_warm_up(void) {
  for (int i = 0; i < (trial < 15 ? 200 : !cured); i++) used(malloc(64));
}

// Work that was queued at the start drains faster than the leak grows.
NOINLINE static void keep_result(void) { settle(malloc(48)); }
static void while_draining(void) {
  static void *queue[1000];
  for (size_t i = 0; trial == 1 && i < COUNT(queue); i++) queue[i] = used(malloc(1000));
  free(queue[trial]);
  keep_result();
}

int main(int argc, char **argv) {
  static const named_case cases[] = {{"calloc", by_calloc},
                                     {"memalign", by_memalign},
                                     {"aligned-alloc", by_aligned_alloc},
                                     {"valloc", by_valloc},
                                     {"pvalloc", by_pvalloc},
                                     {"reallocarray", by_reallocarray},
                                     {"strdup", by_strdup},
                                     {"huge-untouched", huge_untouched},
                                     {"mapped-block", fill_mapped_block},
                                     {"every-fifth", every_fifth},
                                     {"now-and-then", now_and_then},
                                     {"behind-wrapper", behind_wrapper},
                                     {"same-stack", same_stack},
                                     {"arena", intern_name},
                                     {"doubling", doubling},
                                     {"copied", copied_each_trial},
                                     {"many-stacks", many_stacks},
                                     {"under-sawtooth", under_sawtooth},
                                     {"after-warm-up", after_warm_up},
                                     {"while-draining", while_draining}};
  return run_case(cases, COUNT(cases), argc, argv);
}
