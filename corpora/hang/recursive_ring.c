/* Three threads each hold one recursive mutex twice over and want the next. */
#include "cases.h"

static pthread_mutex_t locks[3] = {PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP,
                                   PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP,
                                   PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP};
static pthread_barrier_t step;
static _Atomic int seats;

STEP void *take_two(void *unused) {
  int seat = seats++;
  pthread_mutex_lock(&locks[seat]);
  pthread_mutex_lock(&locks[seat]);
  pthread_barrier_wait(&step);
  pthread_mutex_lock(&locks[(seat + 1) % 3]);
  return unused;
}

int main(void) {
  pthread_barrier_init(&step, NULL, 3);
  start(take_two);
  start(take_two);
  start(take_two);
  pthread_exit(NULL);
}
