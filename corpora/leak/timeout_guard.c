/* A runner that guards each measurement with a timeout thread. */
#define _GNU_SOURCE
#include <errno.h>
#include <pthread.h>
#include <stdint.h>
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

static volatile int finished;

static void *watch(void *arg) {
  sleep_ms(3600 * 1000);
  CHECK(finished >= (intptr_t)arg);
  return NULL;
}

NOINLINE static void arm_timeout(int trial) {
  pthread_attr_t attr;
  pthread_t thread;

  pthread_attr_init(&attr);
  pthread_attr_setdetachstate(&attr, PTHREAD_CREATE_DETACHED);
  CHECK(pthread_create(&thread, &attr, watch, (void *)(intptr_t)trial) == 0);
  pthread_attr_destroy(&attr);
}

int main(void) {
  for (int trial = 1; trial <= TRIALS; trial++) {
    arm_timeout(trial);
    sleep_ms(38);
    finished = trial;
    trial_done(trial);
  }
  return 0;
}
