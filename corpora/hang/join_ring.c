/* Three threads join each other in a ring. */
#include "cases.h"

static pthread_t threads[3];
static pthread_barrier_t step;
static _Atomic int seats;

STEP void *join_other(void *unused) {
  int seat = seats++;
  threads[seat] = pthread_self();
  pthread_barrier_wait(&step);
  pthread_join(threads[(seat + 1) % 3], NULL);
  return unused;
}

int main(void) {
  pthread_barrier_init(&step, NULL, 3);
  start(join_other);
  start(join_other);
  join_other(NULL);
}
