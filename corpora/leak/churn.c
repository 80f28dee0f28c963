/* Overhead benchmark: two threads allocate and free at full speed and keep nothing. */
#define _GNU_SOURCE
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define TRIALS 60
#define NOINLINE __attribute__((noinline))
#define CHECK(ok)                                                                                  \
  do {                                                                                             \
    if (!(ok)) {                                                                                   \
      fprintf(stderr, "%s:%d: failed: %s\n", __FILE__, __LINE__, #ok);                             \
      exit(1);                                                                                     \
    }                                                                                              \
  } while (0)

static void trial_done(int trial) {
  printf("trial %d done\n", trial);
  fflush(stdout);
}

static void fill(void *data, int byte, size_t size) {
  memset(data, byte, size);
  __asm__ volatile("" : : "r"(data) : "memory"); /* keep the stores */
}

static uint32_t next_random(uint32_t *state) {
  *state = *state * 1664525u + 1013904223u;
  return *state >> 8;
}

#define THREADS 2
#define SLOTS 1024
#define STEPS 190000 /* allocations per thread and trial */

static pthread_barrier_t barrier;

NOINLINE static void *make_node(size_t size) {
  void *node = malloc(size);

  CHECK(node);
  fill(node, 1, 16);
  return node;
}

NOINLINE static void *make_zeroed(size_t size) {
  void *node = calloc(1, size);

  CHECK(node);
  return node;
}

NOINLINE static void *resize_node(void *node, size_t size) {
  node = realloc(node, size);
  CHECK(node);
  return node;
}

/* Recurses so that allocations come from stacks of several depths. */
NOINLINE static void rewrite(void **slot, uint32_t choice, size_t size, int depth) {
  if (depth > 0) {
    rewrite(slot, choice, size, depth - 1);
    __asm__ volatile("" : : : "memory"); /* not a tail call */
  } else if (choice == 0) {
    *slot = resize_node(*slot, size);
  } else {
    free(*slot);
    *slot = choice == 1 ? make_zeroed(size) : make_node(size);
  }
}

NOINLINE static void run_trial(uint32_t *seed) {
  void *slots[SLOTS] = {0};

  for (int step = 0; step < STEPS; step++) {
    uint32_t r = next_random(seed);
    size_t size = 16 + next_random(seed) % (step % 64 == 0 ? 8192 : 256);

    rewrite(&slots[r % SLOTS], (r >> 10) % 16, size, (int)(r >> 14) % 6);
  }
  for (int i = 0; i < SLOTS; i++) free(slots[i]);
}

static void *run_thread(void *arg) {
  uint32_t seed = (uint32_t)(uintptr_t)arg;

  for (int trial = 1; trial <= TRIALS; trial++) {
    run_trial(&seed);
    if (pthread_barrier_wait(&barrier) == PTHREAD_BARRIER_SERIAL_THREAD) trial_done(trial);
  }
  return NULL;
}

int main(void) {
  pthread_t threads[THREADS];

  CHECK(pthread_barrier_init(&barrier, NULL, THREADS) == 0);
  for (uintptr_t i = 0; i < THREADS; i++)
    CHECK(pthread_create(&threads[i], NULL, run_thread, (void *)(i + 1)) == 0);
  for (int i = 0; i < THREADS; i++) CHECK(pthread_join(threads[i], NULL) == 0);
  pthread_barrier_destroy(&barrier);
  return 0;
}
