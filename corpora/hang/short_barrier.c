/* A barrier for three is reached by two. */
#include "cases.h"

static pthread_barrier_t step;

STEP void *meet(void *unused) {
  pthread_barrier_wait(&step);
  return unused;
}

int main(void) {
  pthread_barrier_init(&step, NULL, 3);
  start(meet);
  pthread_join(start(meet), NULL);
}
