/* A tuner that looks up each candidate in a table of measurement records. */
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

#define BUCKETS 31
#define REPEATS 256

struct record {
  struct record *next;
  long config;
  double costs[REPEATS];
};

static struct record *table[BUCKETS];

static struct record *find_record(long config) {
  struct record *r = table[config % BUCKETS];

  while (r && r->config != config) r = r->next;
  return r;
}

NOINLINE static void store_record(long config, const double *costs) {
  struct record *r = malloc(sizeof *r);

  CHECK(r);
  r->config = config;
  memcpy(r->costs, costs, sizeof r->costs);
  r->next = table[config % BUCKETS];
  table[config % BUCKETS] = r;
}

NOINLINE static double *measure(long config) {
  double *costs = malloc(REPEATS * sizeof *costs);

  CHECK(costs);
  for (int i = 0; i < REPEATS; i++) costs[i] = 1.0 / (double)(config + i);
  sleep_ms(38);
  return costs;
}

int main(void) {
  for (int trial = 1; trial <= TRIALS; trial++) {
    long config = trial * 7919L;

    if (!find_record(config)) {
      double *costs = measure(config);

      store_record(config, costs);
      free(costs);
    }
    trial_done(trial);
  }
  return 0;
}
