/* A compiler pipeline that rewrites a large working set for each candidate. */
#define _GNU_SOURCE
#include <errno.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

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

static void sleep_ms(long ms) {
  struct timespec left = {ms / 1000, ms % 1000 * 1000000};

  while (nanosleep(&left, &left) != 0 && errno == EINTR) continue;
}

static void fill(void *data, int byte, size_t size) {
  memset(data, byte, size);
  __asm__ volatile("" : : "r"(data) : "memory"); /* keep the stores */
}

static uint32_t next_random(uint32_t *state) {
  *state = *state * 1664525u + 1013904223u;
  return *state >> 8;
}

#define NODES 2000

struct span {
  long trial;
  char label[40];
};

static void *nodes[NODES];
static struct span *volatile current_span;

NOINLINE static void rewrite_nodes(uint32_t *seed, int count) {
  for (int i = 0; i < count; i++) {
    size_t slot = next_random(seed) % NODES;
    size_t size = 16 + next_random(seed) % 4096;

    free(nodes[slot]);
    nodes[slot] = malloc(size);
    CHECK(nodes[slot]);
    fill(nodes[slot], i, 16);
  }
}

NOINLINE static struct span *make_span(int trial) {
  struct span *span = malloc(sizeof *span);

  CHECK(span);
  span->trial = trial;
  snprintf(span->label, sizeof span->label, "lower-%d", trial);
  return span;
}

int main(void) {
  uint32_t seed = 11;

  for (int trial = 1; trial <= TRIALS; trial++) {
    rewrite_nodes(&seed, 4000);
    current_span = make_span(trial);
    rewrite_nodes(&seed, 4000);
    sleep_ms(36);
    trial_done(trial);
  }
  for (int i = 0; i < NODES; i++) free(nodes[i]);
  return 0;
}
