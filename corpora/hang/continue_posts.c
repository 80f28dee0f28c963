/* A sleeping child sends SIGCONT, whose handler posts the semaphore that its parent awaits. */
#include "cases.h"

static sem_t resumed;

static void resume(int number) {
  (void)number;
  sem_post(&resumed);
}

int main(void) {
  sem_init(&resumed, 0, 0);
  signal(SIGCONT, resume);
  pid_t child = IN_CHILD(usleep(LULL_US); kill(getppid(), SIGCONT));
  while (sem_wait(&resumed) != 0) continue;
  return reap(child);
}
