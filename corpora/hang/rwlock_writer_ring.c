/* Two writers each want the other's rwlock, one to read and one to write, beside a heartbeat. */
#include "cases.h"

static pthread_rwlock_t records = PTHREAD_RWLOCK_INITIALIZER, models = PTHREAD_RWLOCK_INITIALIZER;
static pthread_barrier_t step;

STEP void *publish(void *unused) {
  pthread_rwlock_wrlock(&records);
  pthread_barrier_wait(&step);
  pthread_rwlock_rdlock(&models);
  return unused;
}

STEP void merge(void) {
  pthread_rwlock_wrlock(&models);
  pthread_barrier_wait(&step);
  pthread_rwlock_wrlock(&records);
}

int main(void) {
  pthread_barrier_init(&step, NULL, 2);
  start(heartbeat);
  start(publish);
  merge();
}
