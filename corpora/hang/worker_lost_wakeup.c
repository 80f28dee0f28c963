/* A worker waits in vain on a condition; its parent reads its pipe, and has a heartbeat. */
#include "cases.h"

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t ready = PTHREAD_COND_INITIALIZER;

STEP void take_result(void) {
  pthread_mutex_lock(&lock);
  pthread_cond_wait(&ready, &lock);
}

int main(void) {
  int out[2];
  MUST(pipe(out) == 0);
  IN_CHILD(take_result());
  close(out[1]);
  start(heartbeat);
  get(out[0]);
}
