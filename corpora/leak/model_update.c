/* A tuner that refits its cost model after each batch of samples. */
#define _GNU_SOURCE
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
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

#define BATCH 8
#define FEATURES 6144

static float *pending[BATCH];
static int pending_count;
static volatile float weight;

NOINLINE static void add_sample(int config) {
  float *row = malloc(FEATURES * sizeof *row);

  CHECK(row);
  for (int i = 0; i < FEATURES; i++) row[i] = (float)(config ^ i);
  pending[pending_count++] = row;
}

NOINLINE static void refit(void) {
  while (pending_count > 0) {
    float *row = pending[--pending_count];

    weight = weight * 0.9f + row[0] * 0.1f;
    free(row);
  }
}

int main(void) {
  for (int trial = 1; trial <= TRIALS; trial++) {
    sleep_ms(38);
    add_sample(trial);
    if (pending_count == BATCH) refit();
    trial_done(trial);
  }
  refit();
  return 0;
}
