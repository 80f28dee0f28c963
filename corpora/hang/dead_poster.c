/* The child that should post a shared semaphore crashes first. */
#include "cases.h"

STEP void await_result(sem_t *done) { sem_wait(done); }

int main(void) {
  sem_t *done = shared(sizeof *done);
  sem_init(done, 1, 0);
  IN_CHILD(raise(SIGKILL));
  await_result(done);
}
