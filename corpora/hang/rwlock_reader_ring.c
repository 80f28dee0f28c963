/* A reader wants a mutex whose owner wants the write lock. */
#include "cases.h"

static pthread_rwlock_t table = PTHREAD_RWLOCK_INITIALIZER;
static pthread_mutex_t stats = PTHREAD_MUTEX_INITIALIZER;
static pthread_barrier_t step;

STEP void *scan(void *unused) {
  pthread_rwlock_rdlock(&table);
  pthread_barrier_wait(&step);
  pthread_mutex_lock(&stats);
  return unused;
}

STEP void *rebuild(void *unused) {
  pthread_mutex_lock(&stats);
  pthread_barrier_wait(&step);
  pthread_rwlock_wrlock(&table);
  return unused;
}

int main(void) {
  pthread_barrier_init(&step, NULL, 2);
  start(scan);
  pthread_join(start(rebuild), NULL);
}
