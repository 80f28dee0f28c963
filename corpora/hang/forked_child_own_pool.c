/* A child of a threaded parent waits on a semaphore for a slow thread of its own. */
#include "cases.h"

static sem_t idle, done;

STEP void *stand_by(void *unused) {
  sem_wait(&idle);
  return unused;
}

STEP void *measure(void *unused) {
  usleep(LULL_US);
  sem_post(&done);
  return unused;
}

int main(void) {
  sem_init(&idle, 0, 0);
  sem_init(&done, 0, 0);
  start(stand_by);
  start(stand_by);
  return reap(IN_CHILD(start(measure); sem_wait(&done)));
}
