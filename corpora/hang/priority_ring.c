/* Two priority-inheriting mutexes are taken in opposite orders, beside a heartbeat. */
#include "cases.h"

static pthread_mutex_t queue, device;
static pthread_barrier_t step;

STEP void *submit(void *unused) {
  pthread_mutex_lock(&queue);
  pthread_barrier_wait(&step);
  pthread_mutex_lock(&device);
  return unused;
}

STEP void retire(void) {
  pthread_mutex_lock(&device);
  pthread_barrier_wait(&step);
  pthread_mutex_lock(&queue);
}

int main(void) {
  pthread_mutexattr_t kind;
  pthread_mutexattr_init(&kind);
  pthread_mutexattr_setprotocol(&kind, PTHREAD_PRIO_INHERIT);
  pthread_mutex_init(&queue, &kind);
  pthread_mutex_init(&device, &kind);
  pthread_barrier_init(&step, NULL, 2);
  start(heartbeat);
  start(submit);
  retire();
}
