/* A runtime that builds its operator tables on first use. */
#define _GNU_SOURCE
#include <errno.h>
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

#define OPERATORS 8
#define TABLE_BYTES (128 * 1024)

static unsigned char *constants;
static unsigned char *tables[OPERATORS];

NOINLINE static unsigned char *build_table(size_t size) {
  unsigned char *table = malloc(size);

  CHECK(table);
  fill(table, 1, size);
  return table;
}

NOINLINE static void run_operator(int op) {
  unsigned char *out = malloc(4096);

  CHECK(out);
  if (!constants) constants = build_table(1024 * 1024);
  if (!tables[op]) tables[op] = build_table(TABLE_BYTES);
  fill(out, constants[op] + tables[op][0], 4096);
  sleep_ms(38);
  free(out);
}

int main(void) {
  for (int trial = 1; trial <= TRIALS; trial++) {
    run_operator(trial % OPERATORS);
    trial_done(trial);
  }
  return 0;
}
