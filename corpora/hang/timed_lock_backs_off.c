/* Two threads deadlock until one's timed lock gives up. */
#include "cases.h"

static pthread_mutex_t first = PTHREAD_MUTEX_INITIALIZER, second = PTHREAD_MUTEX_INITIALIZER;
static pthread_barrier_t step;

STEP void *other(void *unused) {
  pthread_mutex_lock(&second);
  pthread_barrier_wait(&step);
  pthread_mutex_lock(&first);
  return unused;
}

int main(void) {
  pthread_barrier_init(&step, NULL, 2);
  pthread_t thread = start(other);
  pthread_mutex_lock(&first);
  pthread_barrier_wait(&step);
  MUST(pthread_mutex_timedlock(&second, &(struct timespec){time(NULL) + LULL_S + 1, 0}) ==
       ETIMEDOUT);
  pthread_mutex_unlock(&first);
  return pthread_join(thread, NULL);
}
