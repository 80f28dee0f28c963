// shapes SHAPE SEED: sixty trials whose growth is hard to judge.
#include <fcntl.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { TRIALS = 60, CACHED = 24, MIB = 1 << 20 };

static void *volatile cache[CACHED];
static char *volatile table;

static uint32_t next_random(uint64_t *state) {
  *state = *state * 6364136223846793005U + 1442695040888963407U;
  return (uint32_t)(*state >> 33);
}

static void run_trial(const char *shape, size_t trial, uint32_t chance) {
  if (strcmp(shape, "bounded-cache") == 0) {
    free(cache[trial % CACHED]);
    cache[trial % CACHED] = malloc(1 + chance % 100000);
  } else if (strcmp(shape, "irregular") == 0) {
    if (chance % 5 == 0 && open("/dev/null", O_RDONLY | O_CLOEXEC) < 0) abort();
  } else if (strcmp(shape, "steady") == 0) {
    cache[0] = malloc(100000);
  } else if (strcmp(shape, "filling") == 0) {
    memset(table + trial * MIB, 1, MIB);
  }
}

int main(int argc, char **argv) {
  if (argc != 3) return 2;
  uint64_t state = strtoull(argv[2], NULL, 10);
  table = malloc((size_t)TRIALS * MIB);
  for (size_t trial = 0; trial < TRIALS; trial++) {
    run_trial(argv[1], trial, next_random(&state));
    puts("trial");
  }
  return 0;
}
