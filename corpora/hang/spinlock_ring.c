/* Two threads take two spin locks in opposite orders. */
#include "cases.h"

static pthread_spinlock_t locks[2];
static pthread_barrier_t step;
static _Atomic int seats;

STEP void *take_both(void *unused) {
  int seat = seats++;
  pthread_spin_lock(&locks[seat]);
  pthread_barrier_wait(&step);
  pthread_spin_lock(&locks[!seat]);
  return unused;
}

int main(void) {
  pthread_spin_init(&locks[0], 0);
  pthread_spin_init(&locks[1], 0);
  pthread_barrier_init(&step, NULL, 2);
  start(take_both);
  take_both(NULL);
}
