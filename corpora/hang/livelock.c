#include "cases.h"

static pthread_mutex_t first = PTHREAD_MUTEX_INITIALIZER, second = PTHREAD_MUTEX_INITIALIZER;
static pthread_barrier_t both_hold;
static volatile long retries;

STEP void *submit(void *unused) {
  pthread_mutex_lock(&first);
  pthread_barrier_wait(&both_hold);
  for (; pthread_mutex_trylock(&second) != 0; retries++) sched_yield();
  return unused;
}

STEP void *retire(void *unused) {
  pthread_mutex_lock(&second);
  pthread_barrier_wait(&both_hold);
  for (; pthread_mutex_trylock(&first) != 0; retries++) usleep(1000);
  return unused;
}

int main(void) {
  pthread_barrier_init(&both_hold, NULL, 2);
  start(retire);
  return pthread_join(start(submit), NULL);
}
