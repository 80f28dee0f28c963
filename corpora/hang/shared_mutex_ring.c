/* Two processes take two process-shared mutexes in opposite orders. */
#include "cases.h"

static struct {
  pthread_mutex_t locks[2];
  pthread_barrier_t step;
} * table;

STEP void take_both(int first) {
  pthread_mutex_lock(&table->locks[first]);
  pthread_barrier_wait(&table->step);
  pthread_mutex_lock(&table->locks[!first]);
}

int main(void) {
  pthread_mutexattr_t kind;
  pthread_barrierattr_t barrier;
  table = shared(sizeof *table);
  pthread_mutexattr_init(&kind);
  pthread_mutexattr_setpshared(&kind, PTHREAD_PROCESS_SHARED);
  pthread_barrierattr_init(&barrier);
  pthread_barrierattr_setpshared(&barrier, PTHREAD_PROCESS_SHARED);
  pthread_mutex_init(&table->locks[0], &kind);
  pthread_mutex_init(&table->locks[1], &kind);
  pthread_barrier_init(&table->step, &barrier, 2);
  IN_CHILD(take_both(1));
  take_both(0);
}
