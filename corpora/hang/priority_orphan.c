/* A thread exits with a priority-inheriting mutex held. */
#include "cases.h"

static pthread_mutex_t queue;

STEP void *fill(void *unused) {
  pthread_mutex_lock(&queue);
  return unused;
}

STEP void drain(void) { pthread_mutex_lock(&queue); }

int main(void) {
  pthread_mutexattr_t kind;
  pthread_mutexattr_init(&kind);
  pthread_mutexattr_setprotocol(&kind, PTHREAD_PRIO_INHERIT);
  pthread_mutex_init(&queue, &kind);
  pthread_join(start(fill), NULL);
  drain();
}
