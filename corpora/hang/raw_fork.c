/* A child made by _Fork, which runs no handlers, waits for its parent's thread. */
#include "cases.h"
#include <sys/syscall.h>

/* glibc has it from 2.34. */
pid_t _Fork(void) __attribute__((weak));

static sem_t asked, done;

STEP void *serve(void *unused) {
  while (sem_wait(&asked) == 0) sem_post(&done);
  return unused;
}

STEP void launch(void) {
  sem_post(&asked);
  sem_wait(&done);
}

int main(void) {
  MUST(sem_init(&asked, 0, 0) == 0 && sem_init(&done, 0, 0) == 0);
  start(serve);
  if ((_Fork ? _Fork() : syscall(SYS_fork)) == 0) launch();
  wait(NULL);
}
