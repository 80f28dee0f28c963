/* A child meets its parent's team at a barrier, while the parent polls for it. */
#include "cases.h"

static pthread_barrier_t team;

STEP void *member(void *unused) {
  for (;;) pthread_barrier_wait(&team);
  return unused;
}

STEP void run_kernel(void) {
  pthread_barrier_wait(&team);
  pthread_barrier_wait(&team);
}

int main(void) {
  pthread_barrier_init(&team, NULL, 2);
  start(member);
  run_kernel();
  pid_t child = IN_CHILD(run_kernel());
  while (waitpid(child, NULL, WNOHANG) == 0) usleep(10000);
}
