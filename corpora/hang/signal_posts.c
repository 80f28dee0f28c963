/* A child waits on a private semaphore until its sleeping parent's signal posts it. */
#include "cases.h"

static sem_t go;

static void on_go(int number) {
  (void)number;
  sem_post(&go);
}

int main(void) {
  sem_init(&go, 0, 0);
  signal(SIGUSR1, on_go);
  pid_t child = IN_CHILD(while (sem_wait(&go) != 0) continue);
  usleep(LULL_US);
  kill(child, SIGUSR1);
  return reap(child);
}
