/* An evolutionary search that keeps replacing members of its population. */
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

#define POPULATION 512

static void *members[POPULATION];

NOINLINE static void replace_member(size_t slot, uint32_t *seed) {
  size_t limit = (size_t)32 << next_random(seed) % 14;
  size_t size = 16 + next_random(seed) % (limit - 16);

  free(members[slot]);
  members[slot] = malloc(size);
  CHECK(members[slot]);
  fill(members[slot], (int)slot, size);
}

int main(void) {
  uint32_t seed = 5;

  for (size_t slot = 0; slot < POPULATION; slot++) replace_member(slot, &seed);
  for (int trial = 1; trial <= TRIALS; trial++) {
    for (int i = 0; i < 400; i++) replace_member(next_random(&seed) % POPULATION, &seed);
    sleep_ms(35);
    trial_done(trial);
  }
  for (size_t slot = 0; slot < POPULATION; slot++) free(members[slot]);
  return 0;
}
